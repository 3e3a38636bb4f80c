// The basic operations on floats.

func.func private @show(%x: f32, %y: f32) attributes {no_inline} {
  %addf = arith.addf %x, %y : f32
  vector.print %addf : f32
  %subf = arith.subf %x, %y : f32
  vector.print %subf : f32
  %mulf = arith.mulf %x, %y : f32
  vector.print %mulf : f32
  %divf = arith.divf %x, %y : f32
  vector.print %divf : f32
  %remf = arith.remf %x, %y : f32
  vector.print %remf : f32
  %negf = arith.negf %x : f32
  vector.print %negf : f32
  %fma = math.fma %x, %y, %x : f32
  vector.print %fma : f32
  %signed = arith.fptosi %x : f32 to i32
  vector.print %signed : i32
  %unsigned = arith.fptoui %y : f32 to i8
  vector.print %unsigned : i8
  %wide = arith.extf %x : f32 to f64
  vector.print %wide : f64
  return
}

func.func @main() {
  %x0 = arith.constant -7.5 : f32
  %y0 = arith.constant 2.25 : f32
  call @show(%x0, %y0) : (f32, f32) -> ()
  return
}

// OUT: -5.25
// OUT: -9.75
// OUT: -16.875
// OUT: -3.33333
// OUT: -0.75
// OUT: 7.5
// OUT: -24.375
// OUT: -7
// OUT: 2
// OUT: -7.5
