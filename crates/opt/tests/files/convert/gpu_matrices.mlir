// RUN: tilery opt %s --convert-vector-to-gpu --check-semantics | FileCheck %s

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#b_by_rows = affine_map<(m, n, k) -> (n, k)>
#c = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: func @carried_sum_with_a_transposed_operand_and_a_bias
// CHECK: gpu.subgroup_mma_constant_matrix {{.*}} : !gpu.mma_matrix<4x2xf32, "COp">
// CHECK: scf.for {{.*}} -> (!gpu.mma_matrix<4x2xf32, "COp">)
// CHECK: {leadDimension = 16 : index} : memref<4x16xf16> -> !gpu.mma_matrix<4x8xf16, "AOp">
// CHECK: {leadDimension = 16 : index, transpose} : memref<2x16xf16> -> !gpu.mma_matrix<8x2xf16, "BOp">
// CHECK: gpu.subgroup_mma_compute
// CHECK: {leadDimension = 0 : index} : memref<2xf32>
// CHECK: gpu.subgroup_mma_elementwise addf
// CHECK: gpu.subgroup_mma_store_matrix {{.*}} {leadDimension = 4 : index, transpose}
// CHECK-NOT: vector.
// CHECK: return
func.func @carried_sum_with_a_transposed_operand_and_a_bias(
    %a: memref<4x16xf16>, %b: memref<2x16xf16>, %bias: memref<2xf32>, %c: memref<2x4xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %pad = arith.constant 0.0 : f16
  %wide_pad = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : vector<4x2xf32>
  %sum = scf.for %k = %c0 to %c16 step %c8 iter_args(%acc = %zero) -> vector<4x2xf32> {
    %x = vector.transfer_read %a[%c0, %k], %pad {in_bounds = [true, true]} : memref<4x16xf16>, vector<4x8xf16>
    %y = vector.transfer_read %b[%c0, %k], %pad {in_bounds = [true, true]} : memref<2x16xf16>, vector<2x8xf16>
    %z = vector.contract {indexing_maps = [#a, #b_by_rows, #c], iterator_types = ["parallel", "parallel", "reduction"]}
        %x, %y, %acc : vector<4x8xf16>, vector<2x8xf16> into vector<4x2xf32>
    scf.yield %z : vector<4x2xf32>
  }
  %row = vector.transfer_read %bias[%c0], %wide_pad
      {in_bounds = [true, true], permutation_map = affine_map<(d) -> (0, d)>} : memref<2xf32>, vector<4x2xf32>
  %total = arith.addf %sum, %row : vector<4x2xf32>
  %turned = vector.transpose %total, [1, 0] : vector<4x2xf32> to vector<2x4xf32>
  vector.transfer_write %turned, %c[%c0, %c0] {in_bounds = [true, true]} : vector<2x4xf32>, memref<2x4xf32>
  return
}

// CHECK-LABEL: func @a_result_that_is_needed_as_a_vector_stays
// CHECK-NOT: gpu.
// CHECK: vector.contract
func.func @a_result_that_is_needed_as_a_vector_stays(%m: memref<4x4xf32>) -> vector<4x4xf32> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %zero = arith.constant dense<0.0> : vector<4x4xf32>
  %x = vector.transfer_read %m[%c0, %c0], %pad {in_bounds = [true, true]} : memref<4x4xf32>, vector<4x4xf32>
  %y = vector.transfer_read %m[%c0, %c0], %pad {in_bounds = [true, true]} : memref<4x4xf32>, vector<4x4xf32>
  %z = vector.contract {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
      %x, %y, %zero : vector<4x4xf32>, vector<4x4xf32> into vector<4x4xf32>
  return %z : vector<4x4xf32>
}
