// Integer arithmetic wraps at the width of its type.

func.func private @show(%x: i8, %y: i8) attributes {no_inline} {
  %addi = arith.addi %x, %y : i8
  vector.print %addi : i8
  %subi = arith.subi %x, %y : i8
  vector.print %subi : i8
  %muli = arith.muli %x, %y : i8
  vector.print %muli : i8
  %andi = arith.andi %x, %y : i8
  vector.print %andi : i8
  %ori = arith.ori %x, %y : i8
  vector.print %ori : i8
  %xori = arith.xori %x, %y : i8
  vector.print %xori : i8
  %maxsi = arith.maxsi %x, %y : i8
  vector.print %maxsi : i8
  %maxui = arith.maxui %x, %y : i8
  vector.print %maxui : i8
  %minsi = arith.minsi %x, %y : i8
  vector.print %minsi : i8
  %minui = arith.minui %x, %y : i8
  vector.print %minui : i8
  return
}

func.func @main() {
  %x0 = arith.constant -100 : i8
  %y0 = arith.constant 77 : i8
  call @show(%x0, %y0) : (i8, i8) -> ()
  return
}

// OUT: -23
// OUT: 79
// OUT: -20
// OUT: 12
// OUT: -35
// OUT: -47
// OUT: 77
// OUT: -100
// OUT: -100
// OUT: 77
