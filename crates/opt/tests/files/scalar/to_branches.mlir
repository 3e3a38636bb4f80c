// RUN: tilery opt %s --convert-scf-to-cf --check-semantics | FileCheck %s

// CHECK-LABEL: func @nested_control_flow
// CHECK-NOT: scf.
// CHECK: return
func.func @nested_control_flow(%n: index, %limit: i8) -> i8 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %step = arith.constant 100 : i8
  %top = arith.constant 127 : i8
  %0 = scf.for %i = %limit to %top step %step iter_args(%sum = %limit) -> i8 : i8 {
    %1 = scf.while (%j = %c0) : (index) -> index {
      %c = arith.cmpi ult, %j, %n : index
      scf.if %c { vector.print %j : index }
      scf.condition(%c) %j : index
    } do {
    ^bb0(%j: index):
      %next = arith.addi %j, %c1 : index
      scf.yield %next : index
    }
    %2 = scf.index_switch %1 -> i8
    case 1 { scf.yield %i : i8 }
    default { scf.yield %step : i8 }
    %3 = arith.addi %sum, %2 : i8
    scf.yield %3 : i8
  }
  return %0 : i8
}
