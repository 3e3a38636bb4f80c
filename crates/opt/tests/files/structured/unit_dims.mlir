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
