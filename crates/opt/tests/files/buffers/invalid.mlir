// RUN: tilery opt %s --split-input-file --verify-diagnostics

func.func @slice(%t: tensor<4xf32>) {
  // expected-error @+1 {{reaches outside tensor<4xf32> in dimension 0}}
  %0 = tensor.extract_slice %t[2] [2] [2] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

func.func @layout(%m: memref<4x4xf32>) {
  // expected-error @+1 {{selects a memref<2x2xf32, strided<[4, 1], offset: 5>>}}
  %0 = memref.subview %m[1, 1] [2, 2] [1, 1] : memref<4x4xf32> to memref<2x2xf32>
  return
}

// -----

func.func @gaps(%m: memref<2x2xf32, strided<[4, 1]>>) {
  // expected-error @+1 {{cannot reshape this layout}}
  %0 = memref.collapse_shape %m [[0, 1]] : memref<2x2xf32, strided<[4, 1]>> into memref<4xf32>
  return
}

// -----

// expected-error @+1 {{needs an initial value with the shape and elements of memref<2xf32>}}
"memref.global"() {sym_name = "g", type = memref<2xf32>, initial_value = dense<1> : tensor<2xi8>} : () -> ()
