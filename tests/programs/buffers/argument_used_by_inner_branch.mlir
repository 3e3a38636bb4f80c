// A block argument is alive if only a branch in a nested region passes it on.
func.func private @pick(%first: i1, %a: i32, %b: i32, %n: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.cond_br %first, ^chosen(%a : i32), ^other
^other:
  vector.print %a : i32
  cf.br ^chosen(%b : i32)
^chosen(%start: i32):
  %result = scf.execute_region -> i32 no_inline {
    cf.br ^head(%start, %c0 : i32, index)
  ^head(%x: i32, %i: index):
    %twice = arith.addi %x, %x : i32
    %next = arith.addi %i, %c1 : index
    %goes_on = arith.cmpi slt, %next, %n : index
    cf.cond_br %goes_on, ^head(%twice, %next : i32, index), ^done
  ^done:
    scf.yield %twice : i32
  }
  vector.print %result : i32
  return
}

func.func @main() {
  %false = arith.constant false
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i32
  %c2 = arith.constant 2 : index
  call @pick(%false, %one, %five, %c2) : (i1, i32, i32, index) -> ()
  // OUT: 1
  // OUT: 20
  return
}
