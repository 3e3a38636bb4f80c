// Each named product, on narrow integers that are widened first.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %minus_one = arith.constant -1 : i32

  %dot_a = arith.constant dense<[1, -2, 2]> : tensor<3xi8>
  %dot_b = arith.constant dense<[-4, -3, 4]> : tensor<3xi8>
  %dot_c = arith.constant dense<1> : tensor<i32>
  %dot = linalg.dot
    ins(%dot_a, %dot_b : tensor<3xi8>, tensor<3xi8>) outs(%dot_c : tensor<i32>) -> tensor<i32>
  %dot_v = vector.transfer_read %dot[], %zero : tensor<i32>, vector<i32>
  vector.print %dot_v : vector<i32>
  // OUT: ( 11 )

  %matvec_a = arith.constant dense<[[-3, 1, 5], [-4, 4, -1]]> : tensor<2x3xi8>
  %matvec_b = arith.constant dense<[-4, -3, 2]> : tensor<3xi8>
  %matvec_c = arith.constant dense<1> : tensor<2xi32>
  %matvec = linalg.matvec
    ins(%matvec_a, %matvec_b : tensor<2x3xi8>, tensor<3xi8>) outs(%matvec_c : tensor<2xi32>) -> tensor<2xi32>
  %matvec_v = vector.transfer_read %matvec[%c0], %zero : tensor<2xi32>, vector<2xi32>
  vector.print %matvec_v : vector<2xi32>
  // OUT: ( 20, 3 )

  %vecmat_a = arith.constant dense<[2, -3, -1]> : tensor<3xi8>
  %vecmat_b = arith.constant dense<[[-3, 4], [2, -4], [5, -3]]> : tensor<3x2xi8>
  %vecmat_c = arith.constant dense<1> : tensor<2xi32>
  %vecmat = linalg.vecmat
    ins(%vecmat_a, %vecmat_b : tensor<3xi8>, tensor<3x2xi8>) outs(%vecmat_c : tensor<2xi32>) -> tensor<2xi32>
  %vecmat_v = vector.transfer_read %vecmat[%c0], %zero : tensor<2xi32>, vector<2xi32>
  vector.print %vecmat_v : vector<2xi32>
  // OUT: ( -16, 24 )

  %batch_matvec_a = arith.constant dense<[[[-1, 5, -4], [5, 5, 2]], [[-4, -1, -4], [4, -2, 0]]]> : tensor<2x2x3xi8>
  %batch_matvec_b = arith.constant dense<[[2, -2, 4], [-3, 5, 0]]> : tensor<2x3xi8>
  %batch_matvec_c = arith.constant dense<1> : tensor<2x2xi32>
  %batch_matvec = linalg.batch_matvec
    ins(%batch_matvec_a, %batch_matvec_b : tensor<2x2x3xi8>, tensor<2x3xi8>) outs(%batch_matvec_c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %batch_matvec_v = vector.transfer_read %batch_matvec[%c0, %c0], %zero : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %batch_matvec_v : vector<2x2xi32>
  // OUT: ( ( -27, 9 ), ( 8, -21 ) )

  %batch_vecmat_a = arith.constant dense<[[4, -2, -3], [5, 5, -1]]> : tensor<2x3xi8>
  %batch_vecmat_b = arith.constant dense<[[[1, -3], [4, -3], [5, -4]], [[5, -1], [3, 4], [2, 1]]]> : tensor<2x3x2xi8>
  %batch_vecmat_c = arith.constant dense<1> : tensor<2x2xi32>
  %batch_vecmat = linalg.batch_vecmat
    ins(%batch_vecmat_a, %batch_vecmat_b : tensor<2x3xi8>, tensor<2x3x2xi8>) outs(%batch_vecmat_c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %batch_vecmat_v = vector.transfer_read %batch_vecmat[%c0, %c0], %zero : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %batch_vecmat_v : vector<2x2xi32>
  // OUT: ( ( -18, 7 ), ( 39, 15 ) )

  %mmt4d_a = arith.constant dense<[[[[3, 5]], [[3, 1]]], [[[0, -1]], [[-2, -1]]]]> : tensor<2x2x1x2xi8>
  %mmt4d_b = arith.constant dense<[[[[-3, 5], [0, 4]], [[3, 1], [3, 0]]]]> : tensor<1x2x2x2xi8>
  %mmt4d_c = arith.constant dense<1> : tensor<2x1x1x2xi32>
  %mmt4d = linalg.mmt4d
    ins(%mmt4d_a, %mmt4d_b : tensor<2x2x1x2xi8>, tensor<1x2x2x2xi8>) outs(%mmt4d_c : tensor<2x1x1x2xi32>) -> tensor<2x1x1x2xi32>
  %mmt4d_v = vector.transfer_read %mmt4d[%c0, %c0, %c0, %c0], %zero : tensor<2x1x1x2xi32>, vector<2x1x1x2xi32>
  vector.print %mmt4d_v : vector<2x1x1x2xi32>
  // OUT: ( ( ( ( 27, 30 ) ) ), ( ( ( -11, -9 ) ) ) )

  %batch_mmt4d_a = arith.constant dense<[[[[[5, -3]], [[-3, 4]]], [[[2, -2]], [[1, -2]]]]]> : tensor<1x2x2x1x2xi8>
  %batch_mmt4d_b = arith.constant dense<[[[[[3, 2], [-4, -3]], [[4, 5], [1, 1]]]]]> : tensor<1x1x2x2x2xi8>
  %batch_mmt4d_c = arith.constant dense<1> : tensor<1x2x1x1x2xi32>
  %batch_mmt4d = linalg.batch_mmt4d
    ins(%batch_mmt4d_a, %batch_mmt4d_b : tensor<1x2x2x1x2xi8>, tensor<1x1x2x2x2xi8>) outs(%batch_mmt4d_c : tensor<1x2x1x1x2xi32>) -> tensor<1x2x1x1x2xi32>
  %batch_mmt4d_v = vector.transfer_read %batch_mmt4d[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x1x1x2xi32>, vector<1x2x1x1x2xi32>
  vector.print %batch_mmt4d_v : vector<1x2x1x1x2xi32>
  // OUT: ( ( ( ( ( 18, -9 ) ) ), ( ( ( -3, -2 ) ) ) ) )

  %quantized_matmul_a = arith.constant dense<[[1, 5, 3], [5, 3, -3]]> : tensor<2x3xi8>
  %quantized_matmul_b = arith.constant dense<[[-3, 0], [3, -3], [-4, 0]]> : tensor<3x2xi8>
  %quantized_matmul_c = arith.constant dense<1> : tensor<2x2xi32>
  %quantized_matmul = linalg.quantized_matmul
    ins(%quantized_matmul_a, %quantized_matmul_b, %two, %minus_one : tensor<2x3xi8>, tensor<3x2xi8>, i32, i32) outs(%quantized_matmul_c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %quantized_matmul_v = vector.transfer_read %quantized_matmul[%c0, %c0], %zero : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %quantized_matmul_v : vector<2x2xi32>
  // OUT: ( ( 12, -5 ), ( 14, -3 ) )

  %quantized_batch_matmul_a = arith.constant dense<[[[5, 3, 0], [2, 1, -4]], [[3, 1, -2], [5, -3, 3]]]> : tensor<2x2x3xi8>
  %quantized_batch_matmul_b = arith.constant dense<[[[-4, -1], [0, -2], [-1, 2]], [[2, 3], [-3, -2], [3, 2]]]> : tensor<2x3x2xi8>
  %quantized_batch_matmul_c = arith.constant dense<1> : tensor<2x2x2xi32>
  %quantized_batch_matmul = linalg.quantized_batch_matmul
    ins(%quantized_batch_matmul_a, %quantized_batch_matmul_b, %two, %minus_one : tensor<2x2x3xi8>, tensor<2x3x2xi8>, i32, i32) outs(%quantized_batch_matmul_c : tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
  %quantized_batch_matmul_v = vector.transfer_read %quantized_batch_matmul[%c0, %c0, %c0], %zero : tensor<2x2x2xi32>, vector<2x2x2xi32>
  vector.print %quantized_batch_matmul_v : vector<2x2x2xi32>
  // OUT: ( ( ( -7, -6 ), ( 0, -16 ) ), ( ( -10, -6 ), ( 24, 21 ) ) )

  %matmul_a = arith.constant dense<[[4, 2, 2], [2, 2, -3]]> : tensor<2x3xi8>
  %matmul_b = arith.constant dense<[[3, 2], [-4, -1], [-3, -1]]> : tensor<3x2xi8>
  %matmul_c = arith.constant dense<1> : tensor<2x2xi32>
  %matmul = linalg.matmul
    ins(%matmul_a, %matmul_b : tensor<2x3xi8>, tensor<3x2xi8>) outs(%matmul_c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %matmul_v = vector.transfer_read %matmul[%c0, %c0], %zero : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %matmul_v : vector<2x2xi32>
  // OUT: ( ( -1, 5 ), ( 8, 6 ) )

  %batch_matmul_a = arith.constant dense<[[[3, -2, -3], [1, 5, -4]], [[-3, -4, 5], [-2, 4, -3]]]> : tensor<2x2x3xi8>
  %batch_matmul_b = arith.constant dense<[[[1, 5], [-4, -3], [-1, 5]], [[2, -2], [0, 1], [5, 1]]]> : tensor<2x3x2xi8>
  %batch_matmul_c = arith.constant dense<1> : tensor<2x2x2xi32>
  %batch_matmul = linalg.batch_matmul
    ins(%batch_matmul_a, %batch_matmul_b : tensor<2x2x3xi8>, tensor<2x3x2xi8>) outs(%batch_matmul_c : tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
  %batch_matmul_v = vector.transfer_read %batch_matmul[%c0, %c0, %c0], %zero : tensor<2x2x2xi32>, vector<2x2x2xi32>
  vector.print %batch_matmul_v : vector<2x2x2xi32>
  // OUT: ( ( ( 15, 7 ), ( -14, -29 ) ), ( ( 20, 8 ), ( -18, 6 ) ) )

  %batch_reduce_matmul_a = arith.constant dense<[[[3, -3, -3], [3, 3, 3]], [[3, 0, -3], [-2, -3, 1]]]> : tensor<2x2x3xi8>
  %batch_reduce_matmul_b = arith.constant dense<[[[0, 3], [-2, 4], [-4, -1]], [[4, 1], [-2, 4], [-4, 4]]]> : tensor<2x3x2xi8>
  %batch_reduce_matmul_c = arith.constant dense<1> : tensor<2x2xi32>
  %batch_reduce_matmul = linalg.batch_reduce_matmul
    ins(%batch_reduce_matmul_a, %batch_reduce_matmul_b : tensor<2x2x3xi8>, tensor<2x3x2xi8>) outs(%batch_reduce_matmul_c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %batch_reduce_matmul_v = vector.transfer_read %batch_reduce_matmul[%c0, %c0], %zero : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %batch_reduce_matmul_v : vector<2x2xi32>
  // OUT: ( ( 43, -8 ), ( -23, 9 ) )
  return
}
