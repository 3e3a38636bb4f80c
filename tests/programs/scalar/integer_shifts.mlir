// Shifts and bit counts keep to a width that is no power of two.

func.func private @show(%x: i13, %y: i13) attributes {no_inline} {
  %shli = arith.shli %x, %y : i13
  vector.print %shli : i13
  %shrsi = arith.shrsi %x, %y : i13
  vector.print %shrsi : i13
  %shrui = arith.shrui %x, %y : i13
  vector.print %shrui : i13
  %absi = math.absi %x : i13
  vector.print %absi : i13
  %ctlz = math.ctlz %x : i13
  vector.print %ctlz : i13
  %cttz = math.cttz %x : i13
  vector.print %cttz : i13
  %ctpop = math.ctpop %x : i13
  vector.print %ctpop : i13
  return
}

func.func @main() {
  %x0 = arith.constant -1000 : i13
  %y0 = arith.constant 3 : i13
  call @show(%x0, %y0) : (i13, i13) -> ()
  %x1 = arith.constant 0 : i13
  %y1 = arith.constant 12 : i13
  call @show(%x1, %y1) : (i13, i13) -> ()
  return
}

// OUT: 192
// OUT: -125
// OUT: 899
// OUT: 1000
// OUT: 0
// OUT: 3
// OUT: 5
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 13
// OUT: 13
// OUT: 0
