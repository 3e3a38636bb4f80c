// RUN: tilery opt %s --check-tensor-shapes --insert-checks | FileCheck %s

// CHECK-LABEL: func @a_loop_over_the_size_needs_no_check
// CHECK-NOT: cf.assert
// CHECK: return
func.func @a_loop_over_the_size_needs_no_check(%m: memref<?xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %v, %m[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @another_bound_is_checked_before_the_loop
// CHECK: cf.assert %{{.*}}, "'memref.store' is out of bounds in dimension 0"
// CHECK-NEXT: scf.for
// CHECK-NEXT: memref.store
func.func @another_bound_is_checked_before_the_loop(%m: memref<?xf32>, %v: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    memref.store %v, %m[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @a_loop_that_prints_keeps_its_check
// CHECK: vector.print
// CHECK: cf.assert
func.func @a_loop_that_prints_keeps_its_check(%m: memref<4xf32>, %v: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    vector.print %i : index
    memref.store %v, %m[%i] : memref<4xf32>
  }
  return
}

// CHECK-LABEL: func @only_sizes_that_may_differ_are_compared
// CHECK: cf.assert %{{.*}}, "'linalg.add' has a size in dimension 0 of operand 1 that disagrees with the others"
// CHECK-NOT: cf.assert
// CHECK: return
func.func @only_sizes_that_may_differ_are_compared(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x4xf32>
  %empty = tensor.empty(%n) : tensor<?x4xf32>
  %sum = linalg.add ins(%a, %b : tensor<?x4xf32>, tensor<?x4xf32>) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %sum : tensor<?x4xf32>
}
