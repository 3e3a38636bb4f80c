// RUN: tilery opt %s --eliminate-empty-tensors | FileCheck %s
// RUN: tilery opt %s --zero-visible-empty-tensors | FileCheck %s --check-prefix=ZERO

// CHECK-LABEL: func @a_part_is_computed_in_its_slice
// CHECK-NEXT: %[[SLICE:.*]] = tensor.extract_slice %arg0[%arg2] [2] [1]
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[SLICE]]
func.func @a_part_is_computed_in_its_slice(%t: tensor<8xf32>, %v: f32, %i: index) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<2xf32>
  %part = linalg.fill ins(%v : f32) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %whole = tensor.insert_slice %part into %t[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
  return %whole : tensor<8xf32>
}

// ZERO-LABEL: func @a_gap_is_zeroed
// ZERO: linalg.fill
func.func @a_gap_is_zeroed(%part: tensor<2xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %half = tensor.insert_slice %part into %empty[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %half : tensor<4xf32>
}

// ZERO-LABEL: func @slices_that_cover_need_no_zeros
// ZERO-NOT: linalg.fill
func.func @slices_that_cover_need_no_zeros(%part: tensor<2xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %half = tensor.insert_slice %part into %empty[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  %whole = tensor.insert_slice %part into %half[2] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %whole : tensor<4xf32>
}
