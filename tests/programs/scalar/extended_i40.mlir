// The carry and the high half of a product of i40.

func.func private @show(%x: i40, %y: i40) attributes {no_inline} {
  %sum, %carry = arith.addui_extended %x, %y : i40, i1
  %low, %signed = arith.mulsi_extended %x, %y : i40
  %same, %unsigned = arith.mului_extended %x, %y : i40
  vector.print %sum : i40
  vector.print %carry : i1
  vector.print %low : i40
  vector.print %signed : i40
  vector.print %same : i40
  vector.print %unsigned : i40
  return
}

func.func @main() {
  %x0 = arith.constant -549755813888 : i40
  %y0 = arith.constant -5 : i40
  call @show(%x0, %y0) : (i40, i40) -> ()
  return
}

// OUT: 549755813883
// OUT: 1
// OUT: -549755813888
// OUT: 2
// OUT: -549755813888
// OUT: 549755813885
