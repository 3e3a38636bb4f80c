// Each division rounds its own way, for either sign.

func.func private @show(%x: i32, %y: i32) attributes {no_inline} {
  %divsi = arith.divsi %x, %y : i32
  vector.print %divsi : i32
  %divui = arith.divui %x, %y : i32
  vector.print %divui : i32
  %ceildivsi = arith.ceildivsi %x, %y : i32
  vector.print %ceildivsi : i32
  %ceildivui = arith.ceildivui %x, %y : i32
  vector.print %ceildivui : i32
  %floordivsi = arith.floordivsi %x, %y : i32
  vector.print %floordivsi : i32
  %remsi = arith.remsi %x, %y : i32
  vector.print %remsi : i32
  %remui = arith.remui %x, %y : i32
  vector.print %remui : i32
  return
}

func.func @main() {
  %x0 = arith.constant -7 : i32
  %y0 = arith.constant 2 : i32
  call @show(%x0, %y0) : (i32, i32) -> ()
  %x1 = arith.constant 7 : i32
  %y1 = arith.constant -2 : i32
  call @show(%x1, %y1) : (i32, i32) -> ()
  %x2 = arith.constant -2147483648 : i32
  %y2 = arith.constant 3 : i32
  call @show(%x2, %y2) : (i32, i32) -> ()
  return
}

// OUT: -3
// OUT: 2147483644
// OUT: -3
// OUT: 2147483645
// OUT: -4
// OUT: -1
// OUT: 1
// OUT: -3
// OUT: 0
// OUT: -3
// OUT: 1
// OUT: -4
// OUT: 1
// OUT: 7
// OUT: -715827882
// OUT: 715827882
// OUT: -715827882
// OUT: 715827883
// OUT: -715827883
// OUT: -2
// OUT: 2
