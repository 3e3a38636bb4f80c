// RUN: tilery opt %s --canonicalize --cse | FileCheck %s

// CHECK-LABEL: func @rearranged_splat_is_a_splat
// CHECK-NEXT: %[[SPLAT:.*]] = vector.broadcast %arg0 : f32 to vector<3x2xf32>
// CHECK-NEXT: return %[[SPLAT]], %arg0
func.func @rearranged_splat_is_a_splat(%x: f32, %i: index) -> (vector<3x2xf32>, f32) {
  %all = vector.broadcast %x : f32 to vector<2x3xf32>
  %0 = vector.transpose %all, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  %1 = vector.extract %0[1, %i] : f32 from vector<3x2xf32>
  return %0, %1 : vector<3x2xf32>, f32
}

// CHECK-LABEL: func @element_is_followed_through_a_stretch
// CHECK-NEXT: vector.extract %arg0[2, 0]
func.func @element_is_followed_through_a_stretch(%v: vector<3x1xi32>) -> i32 {
  %0 = vector.broadcast %v : vector<3x1xi32> to vector<2x3x4xi32>
  %1 = vector.shape_cast %0 : vector<2x3x4xi32> to vector<24xi32>
  %2 = vector.extract %1[22] : i32 from vector<24xi32>
  return %2 : i32
}

// CHECK-LABEL: func @read_looks_past_a_write_elsewhere
// CHECK-NEXT: return %arg1
func.func @read_looks_past_a_write_elsewhere(%t: tensor<8xf32>, %v: vector<4xf32>, %w: vector<4xf32>, %pad: f32) -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %0 = vector.transfer_write %v, %t[%c0] : vector<4xf32>, tensor<8xf32>
  %1 = vector.transfer_write %w, %0[%c4] : vector<4xf32>, tensor<8xf32>
  %2 = vector.transfer_read %1[%c0], %pad : tensor<8xf32>, vector<4xf32>
  return %2 : vector<4xf32>
}

// CHECK-LABEL: func @masked_op_is_not_merged_with_its_twin
// CHECK: vector.reduction
// CHECK: vector.mask %arg1 { vector.reduction
func.func @masked_op_is_not_merged_with_its_twin(%v: vector<4xf32>, %mask: vector<4xi1>) -> (f32, f32) {
  %0 = vector.reduction <add>, %v : vector<4xf32> into f32
  %1 = vector.mask %mask { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  return %0, %1 : f32, f32
}
