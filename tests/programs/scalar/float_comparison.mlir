// With a NaN, ordered comparisons are false and unordered ones true.

func.func private @show(%x: f32, %y: f32) attributes {no_inline} {
  %oeq = arith.cmpf oeq, %x, %y : f32
  vector.print %oeq : i1
  %olt = arith.cmpf olt, %x, %y : f32
  vector.print %olt : i1
  %oge = arith.cmpf oge, %x, %y : f32
  vector.print %oge : i1
  %one = arith.cmpf one, %x, %y : f32
  vector.print %one : i1
  %ord = arith.cmpf ord, %x, %y : f32
  vector.print %ord : i1
  %ueq = arith.cmpf ueq, %x, %y : f32
  vector.print %ueq : i1
  %ugt = arith.cmpf ugt, %x, %y : f32
  vector.print %ugt : i1
  %ule = arith.cmpf ule, %x, %y : f32
  vector.print %ule : i1
  %une = arith.cmpf une, %x, %y : f32
  vector.print %une : i1
  %uno = arith.cmpf uno, %x, %y : f32
  vector.print %uno : i1
  return
}

func.func @main() {
  %x0 = arith.constant 1.0 : f32
  %y0 = arith.constant 2.0 : f32
  call @show(%x0, %y0) : (f32, f32) -> ()
  %x1 = arith.constant 0x7FC00000 : f32
  %y1 = arith.constant 2.0 : f32
  call @show(%x1, %y1) : (f32, f32) -> ()
  return
}

// OUT: 0
// OUT: 1
// OUT: 0
// OUT: 1
// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 1
// OUT: 1
// OUT: 1
// OUT: 1
