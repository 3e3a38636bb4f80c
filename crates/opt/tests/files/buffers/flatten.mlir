// RUN: tilery opt %s --flatten-buffers --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func private @only_open_numbers_are_passed
// CHECK-SAME: (memref<?xf32>, index, index, memref<?xi8>, index, index, index)
func.func private @only_open_numbers_are_passed(memref<?x4xf32>, memref<2x3xi8, strided<[?, 1], offset: ?>>)

// CHECK-LABEL: func @views_fold_into_one_index
// CHECK-NEXT: %[[AT:.*]] = affine.apply affine_map<()[s0] -> (s0 * 32 + 19)>()[%arg2]
// CHECK-NEXT: memref.load %arg0[%[[AT]]] : memref<?xf32>
func.func @views_fold_into_one_index(%m: memref<8x16xf32>, %i: index) -> f32 {
  %column = memref.subview %m[1, 3] [4, 1] [2, 1] : memref<8x16xf32> to memref<4xf32, strided<[32], offset: 19>>
  %x = memref.load %column[%i] : memref<4xf32, strided<[32], offset: 19>>
  return %x : f32
}

// CHECK-LABEL: func @a_contiguous_copy_is_one_loop
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: return
func.func @a_contiguous_copy_is_one_loop(%from: memref<?x4x2xf32>, %to: memref<?x4x2xf32>) {
  memref.copy %from, %to : memref<?x4x2xf32> to memref<?x4x2xf32>
  return
}
