// RUN: tilery opt %s --scf-for-loop-peeling --canonicalize --check-semantics | FileCheck %s
// RUN: tilery opt %s --scf-for-loop-peeling=peel-front --canonicalize --check-semantics | FileCheck %s --check-prefix=FRONT

// CHECK-LABEL: func @whole_steps_lose_their_minimum
// CHECK: scf.for %{{.*}} = %c0 to %c8 step %c4
// CHECK-NEXT: vector.print %c4
// CHECK-NEXT: }
// CHECK-NEXT: vector.print %c2
// FRONT-LABEL: func @whole_steps_lose_their_minimum
// FRONT: vector.print %c4
// FRONT-NEXT: scf.for %{{.*}} = %c4 to %c10
func.func @whole_steps_lose_their_minimum() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  scf.for %i = %c0 to %c10 step %c4 {
    %size = affine.min affine_map<(i) -> (4, 10 - i)>(%i)
    vector.print %size : index
  }
  return
}

// CHECK-LABEL: func @the_bounds_may_be_the_wrong_way_round
// CHECK-COUNT-2: scf.for
func.func @the_bounds_may_be_the_wrong_way_round(%from: index, %to: index) {
  %c3 = arith.constant 3 : index
  scf.for %i = %from to %to step %c3 {
    vector.print %i : index
  }
  return
}

// CHECK-LABEL: func @a_loop_that_does_not_run_may_have_the_step_zero
// CHECK: affine.max
func.func @a_loop_that_does_not_run_may_have_the_step_zero(%from: index, %to: index, %step: index) {
  scf.for %i = %from to %to step %step {
    vector.print %i : index
  }
  return
}
