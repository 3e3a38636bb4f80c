// RUN: tilery opt %s --one-shot-bufferize=whole-program --ownership-based-buffer-deallocation --plan-memory | FileCheck %s

// CHECK-LABEL: func @each_result_is_new(%arg0: memref<4xf32>
// CHECK: %[[A:.*]] = memref.alloc
// CHECK: %[[B:.*]] = memref.alloc
// CHECK: return %[[A]], %[[B]]
func.func @each_result_is_new(%t: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  return %t, %t : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @a_reshaped_allocation_is_not_copied
// CHECK-NOT: memref.copy
// CHECK: %[[RESULT:.*]] = memref.expand_shape
// CHECK-NEXT: return %[[RESULT]]
func.func @a_reshaped_allocation_is_not_copied(%v: f32) -> tensor<2x2xf32> {
  %row = tensor.splat %v : tensor<4xf32>
  %square = tensor.expand_shape %row [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
  return %square : tensor<2x2xf32>
}

// CHECK-LABEL: func @three_temporaries_take_the_space_of_two
// CHECK: %[[ARENA:.*]] = memref.alloc() {alignment = 64 : i64} : memref<128xi8>
// CHECK-COUNT-3: memref.view %[[ARENA]]
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
func.func @three_temporaries_take_the_space_of_two(%t: tensor<4xf32>) -> tensor<4xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %a = linalg.exp ins(%t : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %b = linalg.exp ins(%a : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %c = linalg.exp ins(%b : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %d = linalg.exp ins(%c : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  return %d : tensor<4xf32>
}

// CHECK-LABEL: func @a_buffer_made_by_hand_is_not_freed
// CHECK-NOT: memref.dealloc
// CHECK: return
func.func @a_buffer_made_by_hand_is_not_freed() {
  %buffer = memref.alloc() : memref<4xf32>
  return
}
