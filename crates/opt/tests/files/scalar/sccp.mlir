// RUN: tilery opt %s --sccp --check-semantics | FileCheck %s

// CHECK-LABEL: func @a_constant_survives_a_loop
// CHECK: scf.yield %c1_i32{{.*}}, %{{[0-9]+}} : i32, i32
// CHECK-NEXT: }
// CHECK-NEXT: %[[ONE:.*]] = arith.constant 1 : i32
// CHECK-NEXT: return %[[ONE]], %{{.*}}#1
func.func @a_constant_survives_a_loop(%n: index) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %one, %count = %one) -> (i32, i32) {
    %is_one = arith.cmpi eq, %a, %one : i32
    %next = scf.if %is_one -> i32 {
      %square = arith.muli %a, %a : i32
      scf.yield %square : i32
    } else {
      scf.yield %count : i32
    }
    %more = arith.addi %count, %a : i32
    scf.yield %next, %more : i32, i32
  }
  return %0#0, %0#1 : i32, i32
}
