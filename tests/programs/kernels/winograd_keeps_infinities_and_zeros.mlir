// Winograd's transforms would make NaN of an infinity, and +0 of a sum of -0.
func.func private @convolve(%image: tensor<1x4x4x2xf32>, %start: f32) attributes {no_inline} {
  %filter = arith.constant dense<[[[[1.0, 2.0], [3.0, 1.0]], [[2.0, 1.0], [1.0, 1.0]], [[1.0, 3.0], [2.0, 2.0]]],
                                  [[[3.0, 1.0], [1.0, 2.0]], [[1.0, 1.0], [2.0, 3.0]], [[2.0, 2.0], [1.0, 1.0]]],
                                  [[[1.0, 1.0], [1.0, 3.0]], [[3.0, 2.0], [2.0, 1.0]], [[1.0, 1.0], [3.0, 2.0]]]]> : tensor<3x3x2x2xf32>
  %empty = tensor.empty() : tensor<1x2x2x2xf32>
  %filled = linalg.fill ins(%start : f32) outs(%empty : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %result = linalg.conv_2d_nhwc_hwcf ins(%image, %filter : tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32>)
      outs(%filled : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %flat = tensor.collapse_shape %result [[0, 1, 2, 3]] : tensor<1x2x2x2xf32> into tensor<8xf32>
  %c0 = arith.constant 0 : index
  %all = vector.transfer_read %flat[%c0], %start : tensor<8xf32>, vector<8xf32>
  vector.print %all : vector<8xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f32
  %ones = arith.constant dense<1.0> : tensor<1x4x4x2xf32>
  // OUT: ( 31.5, 30.5, 31.5, 30.5, 31.5, 30.5, 31.5, 30.5 )
  func.call @convolve(%ones, %half) : (tensor<1x4x4x2xf32>, f32) -> ()
  %infinity = arith.constant 0x7F800000 : f32
  %in_top_row = tensor.insert %infinity into %ones[%c0, %c0, %c1, %c0] : tensor<1x4x4x2xf32>
  // OUT: ( inf, inf, inf, inf, 31.5, 30.5, 31.5, 30.5 )
  func.call @convolve(%in_top_row, %half) : (tensor<1x4x4x2xf32>, f32) -> ()
  %negative_zero = arith.constant -0.0 : f32
  %zeros = arith.constant dense<-0.0> : tensor<1x4x4x2xf32>
  // OUT: ( -0, -0, -0, -0, -0, -0, -0, -0 )
  func.call @convolve(%zeros, %negative_zero) : (tensor<1x4x4x2xf32>, f32) -> ()
  return
}
