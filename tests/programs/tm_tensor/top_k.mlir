// Of equal elements, the one with the lower index is the better.
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_i32 = arith.constant 0 : i32
  %pad_f32 = arith.constant 0.0 : f32
  %x = arith.constant dense<[[3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 4.0], [7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 7.0]]> : tensor<2x7xf32>
  %worst = arith.constant dense<0xFF800000> : tensor<2x3xf32>
  %none = arith.constant dense<-1> : tensor<2x3xi32>
  %top:2 = tm_tensor.topk dimension(1) ins(%x : tensor<2x7xf32>) outs(%worst, %none : tensor<2x3xf32>, tensor<2x3xi32>) {
  ^bb0(%a: f32, %b: f32):
    %first = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %first : i1
  } -> tensor<2x3xf32>, tensor<2x3xi32>
  %show_top_0 = vector.transfer_read %top#0[%c0, %c0], %pad_f32 : tensor<2x3xf32>, vector<2x3xf32>
  // OUT: ( ( 9, 5, 4 ), ( 7, 7, 6 ) )
  vector.print %show_top_0 : vector<2x3xf32>
  %show_top_1 = vector.transfer_read %top#1[%c0, %c0], %pad_i32 : tensor<2x3xi32>, vector<2x3xi32>
  // OUT: ( ( 5, 4, 2 ), ( 0, 6, 1 ) )
  vector.print %show_top_1 : vector<2x3xi32>
  return
}
