// Packing with an incomplete tile and permuted outer dimensions, unpacking, and softmax.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %zero_f = arith.constant 0.0 : f32
  %a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %nine = arith.constant 9 : i32
  %tiles = tensor.empty() : tensor<2x2x2xi32>
  %packed = linalg.pack %a padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
    into %tiles : tensor<2x3xi32> -> tensor<2x2x2xi32>
  %packed_v = vector.transfer_read %packed[%c0, %c0, %c0], %zero : tensor<2x2x2xi32>, vector<2x2x2xi32>
  vector.print %packed_v : vector<2x2x2xi32>
  // OUT: ( ( ( 1, 2 ), ( 4, 5 ) ), ( ( 3, 9 ), ( 6, 9 ) ) )

  %plain = tensor.empty() : tensor<3x2xi32>
  %unpacked = linalg.unpack %packed inner_dims_pos = [0] inner_tiles = [2] into %plain : tensor<2x2x2xi32> -> tensor<3x2xi32>
  %unpacked_v = vector.transfer_read %unpacked[%c0, %c0], %zero : tensor<3x2xi32>, vector<3x2xi32>
  vector.print %unpacked_v : vector<3x2xi32>
  // OUT: ( ( 1, 4 ), ( 2, 5 ), ( 3, 6 ) )

  %x = arith.constant dense<[[1000.0, 0xFF800000], [1000.0, 3.0]]> : tensor<2x2xf32>
  %out = tensor.empty() : tensor<2x2xf32>
  %softmax = linalg.softmax dimension(0) ins(%x : tensor<2x2xf32>) outs(%out : tensor<2x2xf32>) -> tensor<2x2xf32>
  %softmax_v = vector.transfer_read %softmax[%c0, %c0], %zero_f : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %softmax_v : vector<2x2xf32>
  // OUT: ( ( 0.5, 0 ), ( 0.5, 1 ) )
  return
}
