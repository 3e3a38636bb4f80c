// Signed and unsigned comparisons disagree on negative numbers.

func.func private @show(%x: i16, %y: i16) attributes {no_inline} {
  %eq = arith.cmpi eq, %x, %y : i16
  vector.print %eq : i1
  %ne = arith.cmpi ne, %x, %y : i16
  vector.print %ne : i1
  %slt = arith.cmpi slt, %x, %y : i16
  vector.print %slt : i1
  %sle = arith.cmpi sle, %x, %y : i16
  vector.print %sle : i1
  %sgt = arith.cmpi sgt, %x, %y : i16
  vector.print %sgt : i1
  %sge = arith.cmpi sge, %x, %y : i16
  vector.print %sge : i1
  %ult = arith.cmpi ult, %x, %y : i16
  vector.print %ult : i1
  %ule = arith.cmpi ule, %x, %y : i16
  vector.print %ule : i1
  %ugt = arith.cmpi ugt, %x, %y : i16
  vector.print %ugt : i1
  %uge = arith.cmpi uge, %x, %y : i16
  vector.print %uge : i1
  %least = arith.select %slt, %x, %y : i16
  vector.print %least : i16
  return
}

func.func @main() {
  %x0 = arith.constant -1 : i16
  %y0 = arith.constant 1 : i16
  call @show(%x0, %y0) : (i16, i16) -> ()
  return
}

// OUT: 0
// OUT: 1
// OUT: 1
// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 1
// OUT: -1
