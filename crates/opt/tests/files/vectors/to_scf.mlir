// RUN: tilery opt %s --convert-vector-to-scf | FileCheck %s
// RUN: tilery opt %s --convert-vector-to-scf=full-unroll | FileCheck %s --check-prefix=UNROLLED

// CHECK-LABEL: func @rows_out_of_bounds_are_padding
// CHECK: memref.alloca() : memref<vector<2x4xf32>>
// CHECK: scf.for
// CHECK: scf.if
// CHECK-NEXT: vector.transfer_read {{.*}}, vector<4xf32>
// UNROLLED-LABEL: func @rows_out_of_bounds_are_padding
// UNROLLED: vector.broadcast %arg2 : f32 to vector<2x4xf32>
// UNROLLED-NOT: scf.for
// UNROLLED: vector.insert {{.*}} [0]
// UNROLLED: vector.insert {{.*}} [1]
func.func @rows_out_of_bounds_are_padding(%m: memref<?x?xf32>, %i: index, %pad: f32) -> vector<2x4xf32> {
  %0 = vector.transfer_read %m[%i, %i], %pad : memref<?x?xf32>, vector<2x4xf32>
  return %0 : vector<2x4xf32>
}

// CHECK-LABEL: func @column_is_written_by_elements
// CHECK: scf.for
// CHECK: memref.store
func.func @column_is_written_by_elements(%m: memref<4x4xf32>, %i: index, %v: vector<4xf32>) {
  vector.transfer_write %v, %m[%i, %i] {permutation_map = affine_map<(i, j) -> (i)>} : vector<4xf32>, memref<4x4xf32>
  return
}
