// RUN: tilery opt %s --loop-invariant-code-motion --check-semantics | FileCheck %s

// CHECK-LABEL: func @only_what_cannot_fail_leaves
// CHECK: arith.divui %arg1, %c2
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.addi
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.divui %arg1, %arg0
// CHECK-NEXT: memref.load
func.func @only_what_cannot_fail_leaves(%n: index, %x: index, %m: memref<index>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  scf.for %i = %c0 to %n step %c2 {
    scf.for %j = %c0 to %n step %c2 {
      %half = arith.divui %x, %c2 : index
      %row = arith.addi %half, %i : index
      %share = arith.divui %x, %n : index
      %old = memref.load %m[] : memref<index>
      %sum = arith.addi %row, %share : index
      %new = arith.addi %old, %sum : index
      memref.store %new, %m[] : memref<index>
    }
  }
  return
}
