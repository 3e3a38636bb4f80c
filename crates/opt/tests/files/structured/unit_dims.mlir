// RUN: tilery opt %s --linalg-fold-unit-extent-dims | FileCheck %s
// RUN: tilery opt %s --linalg-fold-unit-extent-dims=use-rank-reducing-slices | FileCheck %s --check-prefix=SLICES

// CHECK-LABEL: func @index_is_renumbered_and_init_becomes_an_input
// CHECK: tensor.collapse_shape %arg0 {{.*}} into tensor<4xindex>
// CHECK: ins({{.*}} : tensor<4xindex>, tensor<4xindex>)
// CHECK: linalg.index 0
// SLICES-LABEL: func @index_is_renumbered_and_init_becomes_an_input
// SLICES: tensor.extract_slice %arg0[0, 0] [1, 4] [1, 1] : tensor<1x4xindex> to tensor<4xindex>
func.func @index_is_renumbered_and_init_becomes_an_input(%a: tensor<1x4xindex>, %o: tensor<4xindex>) -> tensor<4xindex> {
  %1 = linalg.generic {
    indexing_maps = [affine_map<(k, i) -> (k, i)>, affine_map<(k, i) -> (i)>], iterator_types = ["reduction", "parallel"]
  } ins(%a : tensor<1x4xindex>) outs(%o : tensor<4xindex>) {
  ^bb0(%x: index, %sum: index):
    %i = linalg.index 1 : index
    %term = arith.muli %x, %i : index
    %new = arith.addi %sum, %term : index
    linalg.yield %new : index
  } -> tensor<4xindex>
  return %1 : tensor<4xindex>
}

// CHECK-LABEL: func @padded_unit_dimension_stays
// CHECK: tensor.pad {{.*}} low[1] high[0]
// CHECK: tensor<1xf32> to tensor<2xf32>
func.func @padded_unit_dimension_stays(%t: tensor<1x1xf32>, %v: f32) -> tensor<1x2xf32> {
  %0 = tensor.pad %t low[0, 1] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : f32
  } : tensor<1x1xf32> to tensor<1x2xf32>
  return %0 : tensor<1x2xf32>
}

// The input may be longer than the output, which a plain index would not allow.
// CHECK-LABEL: func @input_of_a_unit_window
// CHECK: iterator_types = ["parallel", "reduction"]
// SLICES-LABEL: func @input_of_a_unit_window
// SLICES: tensor.extract_slice %arg0[0] [4] [1] : tensor<6xf32> to tensor<4xf32>
// SLICES: iterator_types = ["parallel"]
func.func @input_of_a_unit_window(%x: tensor<6xf32>, %w: tensor<1xf32>, %o: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.generic {
    indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%x, %w : tensor<6xf32>, tensor<1xf32>) outs(%o : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.addf %sum, %term : f32
    linalg.yield %new : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
