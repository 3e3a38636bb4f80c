// The carry and the high half of a product of i8.

func.func private @show(%x: i8, %y: i8) attributes {no_inline} {
  %sum, %carry = arith.addui_extended %x, %y : i8, i1
  %low, %signed = arith.mulsi_extended %x, %y : i8
  %same, %unsigned = arith.mului_extended %x, %y : i8
  vector.print %sum : i8
  vector.print %carry : i1
  vector.print %low : i8
  vector.print %signed : i8
  vector.print %same : i8
  vector.print %unsigned : i8
  return
}

func.func @main() {
  %x0 = arith.constant -128 : i8
  %y0 = arith.constant -3 : i8
  call @show(%x0, %y0) : (i8, i8) -> ()
  return
}

// OUT: 125
// OUT: 1
// OUT: -128
// OUT: 1
// OUT: -128
// OUT: 126
