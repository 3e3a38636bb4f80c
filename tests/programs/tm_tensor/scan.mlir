// An inclusive scan starts at the first element, and an exclusive one at its second output.
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_i32 = arith.constant 0 : i32
  %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %empty = tensor.empty() : tensor<2x3xi32>
  %rows = arith.constant dense<100> : tensor<2xi32>
  %in:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : tensor<2x3xi32>) outs(%empty, %rows : tensor<2x3xi32>, tensor<2xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<2x3xi32>, tensor<2xi32>
  %show_in_0 = vector.transfer_read %in#0[%c0, %c0], %pad_i32 : tensor<2x3xi32>, vector<2x3xi32>
  // OUT: ( ( 1, -1, -4 ), ( 4, -1, -7 ) )
  vector.print %show_in_0 : vector<2x3xi32>
  %show_in_1 = vector.transfer_read %in#1[%c0], %pad_i32 : tensor<2xi32>, vector<2xi32>
  // OUT: ( -4, -7 )
  vector.print %show_in_1 : vector<2xi32>
  %columns = arith.constant dense<[10, 20, 30]> : tensor<3xi32>
  %ex:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%x : tensor<2x3xi32>) outs(%empty, %columns : tensor<2x3xi32>, tensor<3xi32>) {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tm_tensor.yield %c : i32
  } -> tensor<2x3xi32>, tensor<3xi32>
  %show_ex_0 = vector.transfer_read %ex#0[%c0, %c0], %pad_i32 : tensor<2x3xi32>, vector<2x3xi32>
  // OUT: ( ( 10, 20, 30 ), ( 9, 18, 27 ) )
  vector.print %show_ex_0 : vector<2x3xi32>
  return
}
