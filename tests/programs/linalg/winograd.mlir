// The three transforms of each Winograd algorithm add up to the direct convolution, here on one channel.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero_f = arith.constant 0.0 : f32

  %f23_image = arith.constant dense<[[[[-1.0], [1.0], [-2.0], [-1.0]], [[-1.0], [3.0], [-3.0], [0.0]], [[-2.0], [-2.0], [1.0], [2.0]], [[-3.0], [-1.0], [3.0], [1.0]]]]> : tensor<1x4x4x1xf32>
  %f23_filter = arith.constant dense<[[[[0.0], [0.0], [2.0]], [[0.0], [-2.0], [-2.0]], [[-1.0], [-1.0], [0.0]]]]> : tensor<1x3x3x1xf32>
  %f23_u0 = tensor.empty() : tensor<4x4x1x1xf32>
  %f23_v0 = tensor.empty() : tensor<4x4x1x1x1x1xf32>
  %f23_u = linalg.winograd_filter_transform fmr(F_2_3) ins(%f23_filter : tensor<1x3x3x1xf32>) outs(%f23_u0 : tensor<4x4x1x1xf32>) -> tensor<4x4x1x1xf32>
  %f23_d = linalg.winograd_input_transform fmr(F_2_3) ins(%f23_image : tensor<1x4x4x1xf32>) outs(%f23_v0 : tensor<4x4x1x1x1x1xf32>) -> tensor<4x4x1x1x1x1xf32>
  %f23_g = linalg.broadcast ins(%f23_u : tensor<4x4x1x1xf32>) outs(%f23_v0 : tensor<4x4x1x1x1x1xf32>) dimensions = [2, 3]
  %f23_m = arith.mulf %f23_g, %f23_d : tensor<4x4x1x1x1x1xf32>
  %f23_bias = arith.constant dense<100.0> : tensor<1x2x2x1xf32>
  %f23_sum = linalg.winograd_output_transform fmr(F_2_3) ins(%f23_m : tensor<4x4x1x1x1x1xf32>) outs(%f23_bias : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  %f23 = math.round %f23_sum : tensor<1x2x2x1xf32>
  %f23_v = vector.transfer_read %f23[%c0, %c0, %c0, %c0], %zero_f : tensor<1x2x2x1xf32>, vector<1x2x2x1xf32>
  vector.print %f23_v : vector<1x2x2x1xf32>
  // OUT: ( ( ( ( 100 ), ( 105 ) ), ( ( 100 ), ( 92 ) ) ) )

  %f43_image = arith.constant dense<[[[[1.0], [2.0], [0.0], [0.0], [1.0], [-1.0]]]]> : tensor<1x1x6x1xf32>
  %f43_filter = arith.constant dense<[[[[-2.0], [-1.0], [1.0]]]]> : tensor<1x1x3x1xf32>
  %f43_u0 = tensor.empty() : tensor<1x6x1x1xf32>
  %f43_v0 = tensor.empty() : tensor<1x6x1x1x1x1xf32>
  %f43_u = linalg.winograd_filter_transform fmr(F_4_3) ins(%f43_filter : tensor<1x1x3x1xf32>) outs(%f43_u0 : tensor<1x6x1x1xf32>) -> tensor<1x6x1x1xf32>
  %f43_d = linalg.winograd_input_transform fmr(F_4_3) ins(%f43_image : tensor<1x1x6x1xf32>) outs(%f43_v0 : tensor<1x6x1x1x1x1xf32>) -> tensor<1x6x1x1x1x1xf32>
  %f43_g = linalg.broadcast ins(%f43_u : tensor<1x6x1x1xf32>) outs(%f43_v0 : tensor<1x6x1x1x1x1xf32>) dimensions = [2, 3]
  %f43_m = arith.mulf %f43_g, %f43_d : tensor<1x6x1x1x1x1xf32>
  %f43_bias = arith.constant dense<100.0> : tensor<1x1x4x1xf32>
  %f43_sum = linalg.winograd_output_transform fmr(F_4_3) ins(%f43_m : tensor<1x6x1x1x1x1xf32>) outs(%f43_bias : tensor<1x1x4x1xf32>) -> tensor<1x1x4x1xf32>
  %f43 = math.round %f43_sum : tensor<1x1x4x1xf32>
  %f43_v = vector.transfer_read %f43[%c0, %c0, %c0, %c0], %zero_f : tensor<1x1x4x1xf32>, vector<1x1x4x1xf32>
  vector.print %f43_v : vector<1x1x4x1xf32>
  // OUT: ( ( ( ( 96 ), ( 96 ), ( 101 ), ( 98 ) ) ) )

  %f25_image = arith.constant dense<[[[[-2.0], [1.0], [2.0], [-3.0], [-3.0], [-3.0]]]]> : tensor<1x1x6x1xf32>
  %f25_filter = arith.constant dense<[[[[-2.0], [2.0], [0.0], [0.0], [-2.0]]]]> : tensor<1x1x5x1xf32>
  %f25_u0 = tensor.empty() : tensor<1x6x1x1xf32>
  %f25_v0 = tensor.empty() : tensor<1x6x1x1x1x1xf32>
  %f25_u = linalg.winograd_filter_transform fmr(F_2_5) ins(%f25_filter : tensor<1x1x5x1xf32>) outs(%f25_u0 : tensor<1x6x1x1xf32>) -> tensor<1x6x1x1xf32>
  %f25_d = linalg.winograd_input_transform fmr(F_2_5) ins(%f25_image : tensor<1x1x6x1xf32>) outs(%f25_v0 : tensor<1x6x1x1x1x1xf32>) -> tensor<1x6x1x1x1x1xf32>
  %f25_g = linalg.broadcast ins(%f25_u : tensor<1x6x1x1xf32>) outs(%f25_v0 : tensor<1x6x1x1x1x1xf32>) dimensions = [2, 3]
  %f25_m = arith.mulf %f25_g, %f25_d : tensor<1x6x1x1x1x1xf32>
  %f25_bias = arith.constant dense<100.0> : tensor<1x1x2x1xf32>
  %f25_sum = linalg.winograd_output_transform fmr(F_2_5) ins(%f25_m : tensor<1x6x1x1x1x1xf32>) outs(%f25_bias : tensor<1x1x2x1xf32>) -> tensor<1x1x2x1xf32>
  %f25 = math.round %f25_sum : tensor<1x1x2x1xf32>
  %f25_v = vector.transfer_read %f25[%c0, %c0, %c0, %c0], %zero_f : tensor<1x1x2x1xf32>, vector<1x1x2x1xf32>
  vector.print %f25_v : vector<1x1x2x1xf32>
  // OUT: ( ( ( ( 112 ), ( 108 ) ) ) )
  return
}
