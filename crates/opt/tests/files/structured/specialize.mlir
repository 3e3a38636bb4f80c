// RUN: tilery opt %s --linalg-generalize-named-ops --linalg-specialize-generic-ops | FileCheck %s

// CHECK-LABEL: func @window_steps_are_recovered
// CHECK: linalg.conv_1d_nwc_wcf {dilations = dense<3> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>}
func.func @window_steps_are_recovered(%a: memref<1x8x2xf32>, %w: memref<2x2x4xf32>, %o: memref<1x3x4xf32>) {
  linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>}
    ins(%a, %w : memref<1x8x2xf32>, memref<2x2x4xf32>) outs(%o : memref<1x3x4xf32>)
  return
}

// CHECK-LABEL: func @operands_keep_their_roles
// CHECK: linalg.sub ins(%arg1, %arg0 :
func.func @operands_keep_their_roles(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.map ins(%a, %b : memref<4xf32>, memref<4xf32>) outs(%a : memref<4xf32>) (%x: f32, %y: f32, %unused: f32) {
    %difference = arith.subf %y, %x : f32
    linalg.yield %difference : f32
  }
  return
}

// CHECK-LABEL: func @subtracted_product_is_no_dot
// CHECK: linalg.generic
func.func @subtracted_product_is_no_dot(%a: memref<4xf32>, %o: memref<f32>) {
  linalg.generic {
    indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]
  } ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%o : memref<f32>) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %product = arith.mulf %x, %y : f32
    %new = arith.subf %sum, %product : f32
    linalg.yield %new : f32
  }
  return
}
