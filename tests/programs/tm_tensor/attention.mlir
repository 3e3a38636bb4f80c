// The scores are 0 and log 3 after scaling, so two keys weigh 1/4 and 3/4. The mask leaves both, one and none.
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_f32 = arith.constant 0.0 : f32
  %q = arith.constant dense<1.0> : tensor<1x3x4xf32>
  %k = arith.constant dense<[[[0.0, 0.0, 0.0, 0.0], [1.0986123, 1.0986123, 0.0, 0.0]]]> : tensor<1x2x4xf32>
  %v = arith.constant dense<[[[4.0], [8.0]]]> : tensor<1x2x1xf32>
  %mask = arith.constant dense<[[[true, true], [true, false], [false, false]]]> : tensor<1x3x2xi1>
  %empty = tensor.empty() : tensor<1x3x1xf32>
  %y = tm_tensor.attention ins(%q, %k, %v, %mask : tensor<1x3x4xf32>, tensor<1x2x4xf32>, tensor<1x2x1xf32>, tensor<1x3x2xi1>)
      outs(%empty : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
  %show_y = vector.transfer_read %y[%c0, %c0, %c0], %pad_f32 : tensor<1x3x1xf32>, vector<1x3x1xf32>
  // OUT: ( ( ( 7 ), ( 4 ), ( 0 ) ) )
  vector.print %show_y : vector<1x3x1xf32>
  %flat = tm_tensor.attention {scale = 0.0} ins(%q, %k, %v : tensor<1x3x4xf32>, tensor<1x2x4xf32>, tensor<1x2x1xf32>)
      outs(%empty : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
  %mean = tensor.extract %flat[%c0, %c0, %c0] : tensor<1x3x1xf32>
  // OUT: 6
  vector.print %mean : f32
  return
}
