// RUN: tilery opt %s --convert-tensor-to-linalg | FileCheck %s

// CHECK-LABEL: func @invariant_border_is_a_fill
// CHECK: %[[VALUE:.*]] = arith.negf
// CHECK: linalg.fill ins(%[[VALUE]] : f32)
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[1] [3] [1]
func.func @invariant_border_is_a_fill(%t: tensor<3xf32>, %v: f32) -> tensor<5xf32> {
  %0 = tensor.pad %t low[1] high[1] {
  ^bb0(%i: index):
    %negated = arith.negf %v : f32
    tensor.yield %negated : f32
  } : tensor<3xf32> to tensor<5xf32>
  return %0 : tensor<5xf32>
}

// The division would fail at position 0, which is not padding.
// CHECK-LABEL: func @border_that_can_fail_runs_only_in_the_border
// CHECK: linalg.generic
// CHECK: scf.if
// CHECK-NEXT: arith.divui
func.func @border_that_can_fail_runs_only_in_the_border(%t: tensor<3xindex>, %n: index) -> tensor<5xindex> {
  %0 = tensor.pad %t low[0] high[2] {
  ^bb0(%i: index):
    %share = arith.divui %n, %i : index
    tensor.yield %share : index
  } : tensor<3xindex> to tensor<5xindex>
  return %0 : tensor<5xindex>
}

// CHECK-LABEL: func @nofold_of_no_width_is_a_copy
// CHECK: bufferization.alloc_tensor
// CHECK-NEXT: linalg.copy
func.func @nofold_of_no_width_is_a_copy(%t: tensor<3xf32>, %v: f32) -> tensor<3xf32> {
  %0 = tensor.pad %t nofold low[0] high[0] {
  ^bb0(%i: index):
    tensor.yield %v : f32
  } : tensor<3xf32> to tensor<3xf32>
  return %0 : tensor<3xf32>
}
