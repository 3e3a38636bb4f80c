// Updates of one place are combined in order, and one outside the output is an error.
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_i32 = arith.constant 0 : i32
  %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %updates = arith.constant dense<[[10, 20], [30, 50], [7, 8]]> : tensor<3x2xi32>
  %at = arith.constant dense<[[1, 1], [1, 1], [0, 0]]> : tensor<3x2xi64>
  %y = tm_tensor.scatter {dimension_map = array<i64: 0, 1>} unique_indices(false)
      ins(%updates, %at : tensor<3x2xi32>, tensor<3x2xi64>) outs(%x : tensor<2x3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<2x3xi32>
  %show_y = vector.transfer_read %y[%c0, %c0], %pad_i32 : tensor<2x3xi32>, vector<2x3xi32>
  // OUT: ( ( 6, 6, 3 ), ( 4, 25, 36 ) )
  vector.print %show_y : vector<2x3xi32>
  %outside = arith.constant dense<[[0], [2], [0]]> : tensor<3x1xi64>
  // ERROR: out of bounds
  %z = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
      ins(%updates, %outside : tensor<3x2xi32>, tensor<3x1xi64>) outs(%x : tensor<2x3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<2x3xi32>
  %first = tensor.extract %z[%c0, %c0] : tensor<2x3xi32>
  vector.print %first : i32
  return
}
