// Both kinds of switch, one of them inside a loop, take the default for a case that they lack.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %ten = arith.constant 10 : i32
  scf.for %i = %c0 to %c5 step %c1 {
    %flag = scf.index_switch %i -> i32
    case 3 { %c = arith.constant -1 : i32  scf.yield %c : i32 }
    case 0 { %c = arith.constant 7 : i32  scf.yield %c : i32 }
    case 1 { %c = arith.constant 8 : i32  scf.yield %c : i32 }
    default { %c = arith.index_cast %i : index to i32  scf.yield %c : i32 }
    %result = scf.execute_region -> i32 {
      cf.switch %flag : i32, [default: ^done(%flag : i32), -1: ^done(%ten : i32), 7: ^double, 99: ^never]
    ^double:
      %twice = arith.addi %flag, %flag : i32
      scf.yield %twice : i32
    ^never:
      ub.unreachable
    ^done(%value: i32):
      scf.yield %value : i32
    }
    vector.print %result : i32
  }
  return
}

// OUT: 14
// OUT: 8
// OUT: 2
// OUT: 10
// OUT: 4
