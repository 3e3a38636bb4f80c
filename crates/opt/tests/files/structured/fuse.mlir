// RUN: tilery opt %s --linalg-generalize-named-ops --linalg-fuse-elementwise-ops | FileCheck %s

// CHECK-LABEL: func @through_a_reshape_into_a_reduction
// CHECK: iterator_types = ["reduction", "reduction"]} ins(%arg0 :
// CHECK: math.exp
// CHECK-NEXT: arith.addf
// CHECK-NOT: linalg.generic
func.func @through_a_reshape_into_a_reduction(%a: tensor<2x3xf32>, %sum: tensor<f32>) -> tensor<f32> {
  %0 = linalg.exp ins(%a : tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  %2 = linalg.reduce { arith.addf } ins(%1 : tensor<6xf32>) outs(%sum : tensor<f32>) dimensions = [0]
  return %2 : tensor<f32>
}

// CHECK-LABEL: func @producer_that_prints_stays
// CHECK: vector.print
// CHECK: linalg.generic
func.func @producer_that_prints_stays(%a: tensor<2xf32>, %wide: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = linalg.map ins(%a : tensor<2xf32>) outs(%a : tensor<2xf32>) (%x: f32, %unused: f32) {
    vector.print %x : f32
    linalg.yield %x : f32
  }
  %1 = linalg.broadcast ins(%0 : tensor<2xf32>) outs(%wide : tensor<2x3xf32>) dimensions = [1]
  return %1 : tensor<2x3xf32>
}
