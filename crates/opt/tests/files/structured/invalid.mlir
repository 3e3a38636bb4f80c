// RUN: tilery opt %s --split-input-file --verify-diagnostics

func.func @sizes_disagree(%a: memref<2x3xf32>) {
  // expected-error @+1 {{has 3 steps in loop 2}}
  linalg.matmul ins(%a, %a : memref<2x3xf32>, memref<2x3xf32>) outs(%a : memref<2x3xf32>)
  return
}

// -----

func.func @window_reaches_outside(%a: memref<4xf32>) {
  // expected-error @+1 {{reaches index 6}}
  linalg.conv_1d ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%a : memref<4xf32>)
  return
}

// -----

func.func @function_for_other_types(%a: memref<4xi32>) {
  // expected-error @+1 {{has no 'exp' for i32}}
  linalg.exp ins(%a : memref<4xi32>) outs(%a : memref<4xi32>)
  return
}

// -----

func.func @incomplete_tile(%a: tensor<5xf32>, %o: tensor<3x2xf32>) {
  // expected-error @+1 {{without padding}}
  %0 = linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %o : tensor<5xf32> -> tensor<3x2xf32>
  return
}
