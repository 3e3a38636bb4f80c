// Equal elements keep their order, whether the comparison is strict or not.
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_i32 = arith.constant 0 : i32
  %pad_f32 = arith.constant 0.0 : f32
  %x = arith.constant dense<[[3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 4.0], [7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 7.0]]> : tensor<2x7xf32>
  %places = arith.constant dense<[[0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 5, 6]]> : tensor<2x7xi32>
  %up:2 = tm_tensor.sort dimension(1) outs(%x, %places : tensor<2x7xf32>, tensor<2x7xi32>) {
  ^bb0(%a: f32, %b: f32, %i: i32, %j: i32):
    %first = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %first : i1
  } -> tensor<2x7xf32>, tensor<2x7xi32>
  %show_up_1 = vector.transfer_read %up#1[%c0, %c0], %pad_i32 : tensor<2x7xi32>, vector<2x7xi32>
  // OUT: ( ( 1, 3, 0, 2, 6, 4, 5 ), ( 5, 4, 3, 2, 1, 0, 6 ) )
  vector.print %show_up_1 : vector<2x7xi32>
  %down:2 = tm_tensor.sort dimension(1) outs(%x, %places : tensor<2x7xf32>, tensor<2x7xi32>) {
  ^bb0(%a: f32, %b: f32, %i: i32, %j: i32):
    %first = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %first : i1
  } -> tensor<2x7xf32>, tensor<2x7xi32>
  %show_down_1 = vector.transfer_read %down#1[%c0, %c0], %pad_i32 : tensor<2x7xi32>, vector<2x7xi32>
  // OUT: ( ( 5, 4, 2, 6, 0, 1, 3 ), ( 0, 6, 1, 2, 3, 4, 5 ) )
  vector.print %show_down_1 : vector<2x7xi32>
  %show_up_0 = vector.transfer_read %up#0[%c0, %c0], %pad_f32 : tensor<2x7xf32>, vector<2x7xf32>
  // OUT: ( ( 1, 1, 3, 4, 4, 5, 9 ), ( 2, 3, 4, 5, 6, 7, 7 ) )
  vector.print %show_up_0 : vector<2x7xf32>
  return
}
