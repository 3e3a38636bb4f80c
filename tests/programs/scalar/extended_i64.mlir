// The carry and the high half of a product of i64.

func.func private @show(%x: i64, %y: i64) attributes {no_inline} {
  %sum, %carry = arith.addui_extended %x, %y : i64, i1
  %low, %signed = arith.mulsi_extended %x, %y : i64
  %same, %unsigned = arith.mului_extended %x, %y : i64
  vector.print %sum : i64
  vector.print %carry : i1
  vector.print %low : i64
  vector.print %signed : i64
  vector.print %same : i64
  vector.print %unsigned : i64
  return
}

func.func @main() {
  %x0 = arith.constant -3 : i64
  %y0 = arith.constant 9223372036854775807 : i64
  call @show(%x0, %y0) : (i64, i64) -> ()
  return
}

// OUT: 9223372036854775804
// OUT: 1
// OUT: -9223372036854775805
// OUT: -2
// OUT: -9223372036854775805
// OUT: 9223372036854775805
