// RUN: tilery opt %s --canonicalize --check-semantics | FileCheck %s

// CHECK-LABEL: func @loops_of_no_and_one_iteration
// CHECK-NEXT: %[[SUM:.*]] = arith.addi %arg1, %arg0
// CHECK-NEXT: return %arg1, %[[SUM]]
func.func @loops_of_no_and_one_iteration(%n: index, %x: index) -> (index, index) {
  %c2 = arith.constant 2 : index
  %end = arith.addi %n, %c2 : index
  %0 = scf.for %i = %n to %n step %c2 iter_args(%a = %x) -> index {
    scf.yield %i : index
  }
  %1 = scf.for %i = %n to %end step %c2 iter_args(%a = %x) -> index {
    %sum = arith.addi %a, %i : index
    scf.yield %sum : index
  }
  return %0, %1 : index, index
}

// CHECK-LABEL: func @swapped_values_are_still_carried
// CHECK: %[[R:.*]]:2 = scf.for {{.*}} iter_args(%[[A:.*]] = %arg1, %[[B:.*]] = %arg2) -> (f32, f32)
// CHECK-NEXT: scf.yield %[[B]], %[[A]]
// CHECK: return %[[R]]#0, %arg1
func.func @swapped_values_are_still_carried(%n: index, %x: f32, %y: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0:4 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y, %same = %x, %dead = %y) -> (f32, f32, f32, f32) {
    %next = arith.addf %dead, %a : f32
    scf.yield %b, %a, %same, %next : f32, f32, f32, f32
  }
  return %0#0, %0#2 : f32, f32
}

// CHECK-LABEL: func @adjacent_branches_merge
// CHECK: scf.if %arg0 {
// CHECK-NEXT: vector.print %arg1
// CHECK-NEXT: } else {
// CHECK-NEXT: vector.print %arg2
// CHECK-NOT: scf.if
func.func @adjacent_branches_merge(%c: i1, %x: i32, %y: i32) {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  scf.if %c { vector.print %x : i32 }
  scf.if %not { vector.print %y : i32 }
  return
}

// CHECK-LABEL: func @a_branch_that_only_chooses
// CHECK-NEXT: arith.select %arg0, %arg1, %arg2
// CHECK-NEXT: return
func.func @a_branch_that_only_chooses(%c: i1, %x: f32, %y: f32) -> f32 {
  %0 = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %y : f32 }
  return %0 : f32
}

// CHECK-LABEL: func @a_while_loop_drops_what_never_changes
// CHECK: scf.while (%{{\w+}} = %arg0) : (i32) -> i32
func.func @a_while_loop_drops_what_never_changes(%x: i32, %limit: i32) -> (i32, i32) {
  %one = arith.constant 1 : i32
  %0:2 = scf.while (%a = %x, %l = %limit) : (i32, i32) -> (i32, i32) {
    %c = arith.cmpi slt, %a, %l : i32
    scf.condition(%c) %a, %l : i32, i32
  } do {
  ^bb0(%a: i32, %l: i32):
    %next = arith.addi %a, %one : i32
    scf.yield %next, %l : i32, i32
  }
  return %0#0, %0#1 : i32, i32
}

// CHECK-LABEL: func @a_forall_of_one_iteration
// CHECK-NEXT: tensor.insert_slice %arg0 into %arg1[3] [2] [1]
func.func @a_forall_of_one_iteration(%part: tensor<2xf32>, %whole: tensor<8xf32>) -> tensor<8xf32> {
  %0 = scf.forall (%i) = (3) to (5) step (2) shared_outs(%out = %whole) -> tensor<8xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %out[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func @blocks_collapse
// CHECK-NEXT: arith.select %arg0, %arg1, %arg2
// CHECK-NEXT: return
func.func @blocks_collapse(%c: i1, %x: i32, %y: i32) -> i32 {
  cf.cond_br %c, ^left, ^right(%y, %x : i32, i32)
^left:
  cf.br ^join(%x : i32)
^right(%a: i32, %unused: i32):
  cf.br ^join(%a : i32)
^lost:
  cf.br ^lost
^join(%r: i32):
  return %r : i32
}

// CHECK-LABEL: func @maps_compose_and_keep_loop_indices_as_dimensions
// CHECK: affine.for %[[I:.*]] = 0 to 4
// CHECK-NEXT: affine.store %arg1, %arg0[%[[I]] * 2 + 3]
func.func @maps_compose_and_keep_loop_indices_as_dimensions(%m: memref<16xf32>, %x: f32) {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  affine.for %i = 0 to %c4 {
    %twice = affine.apply affine_map<(d) -> (d * 2)>(%i)
    affine.store %x, %m[%twice + symbol(%c3)] : memref<16xf32>
  }
  return
}
