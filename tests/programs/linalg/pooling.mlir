// Each pooling op, with a stride or a dilation along its last spatial dimension.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32

  %pooling_nwc_sum_a = arith.constant dense<[[[-4, 1], [1, -2], [-4, -1], [0, -4]]]> : tensor<1x4x2xi8>
  %pooling_nwc_sum_b = tensor.empty() : tensor<2xi8>
  %pooling_nwc_sum_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %pooling_nwc_sum = linalg.pooling_nwc_sum {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%pooling_nwc_sum_a, %pooling_nwc_sum_b : tensor<1x4x2xi8>, tensor<2xi8>) outs(%pooling_nwc_sum_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_sum_v = vector.transfer_read %pooling_nwc_sum[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_nwc_sum_v : vector<1x2x2xi32>
  // OUT: ( ( ( -2, 0 ), ( -3, -4 ) ) )

  %pooling_nwc_max_a = arith.constant dense<[[[5, -1], [-4, 1], [2, 1], [-2, 5]]]> : tensor<1x4x2xi8>
  %pooling_nwc_max_b = tensor.empty() : tensor<2xi8>
  %pooling_nwc_max_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %pooling_nwc_max = linalg.pooling_nwc_max {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%pooling_nwc_max_a, %pooling_nwc_max_b : tensor<1x4x2xi8>, tensor<2xi8>) outs(%pooling_nwc_max_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_max_v = vector.transfer_read %pooling_nwc_max[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_nwc_max_v : vector<1x2x2xi32>
  // OUT: ( ( ( 5, 1 ), ( 1, 5 ) ) )

  %pooling_nwc_min_a = arith.constant dense<[[[0, -3], [-1, -4], [3, 4], [3, -3]]]> : tensor<1x4x2xi8>
  %pooling_nwc_min_b = tensor.empty() : tensor<2xi8>
  %pooling_nwc_min_c = arith.constant dense<100> : tensor<1x2x2xi32>
  %pooling_nwc_min = linalg.pooling_nwc_min {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%pooling_nwc_min_a, %pooling_nwc_min_b : tensor<1x4x2xi8>, tensor<2xi8>) outs(%pooling_nwc_min_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_min_v = vector.transfer_read %pooling_nwc_min[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_nwc_min_v : vector<1x2x2xi32>
  // OUT: ( ( ( -1, -4 ), ( 3, -3 ) ) )

  %pooling_nwc_max_unsigned_a = arith.constant dense<[[[2, -3], [2, 4], [-2, 4], [-3, -2]]]> : tensor<1x4x2xi8>
  %pooling_nwc_max_unsigned_b = tensor.empty() : tensor<2xi8>
  %pooling_nwc_max_unsigned_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %pooling_nwc_max_unsigned = linalg.pooling_nwc_max_unsigned {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%pooling_nwc_max_unsigned_a, %pooling_nwc_max_unsigned_b : tensor<1x4x2xi8>, tensor<2xi8>) outs(%pooling_nwc_max_unsigned_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_max_unsigned_v = vector.transfer_read %pooling_nwc_max_unsigned[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_nwc_max_unsigned_v : vector<1x2x2xi32>
  // OUT: ( ( ( 254, 253 ), ( 253, 254 ) ) )

  %pooling_nwc_min_unsigned_a = arith.constant dense<[[[2, 0], [2, 0], [0, 2], [-4, 0]]]> : tensor<1x4x2xi8>
  %pooling_nwc_min_unsigned_b = tensor.empty() : tensor<2xi8>
  %pooling_nwc_min_unsigned_c = arith.constant dense<100> : tensor<1x2x2xi32>
  %pooling_nwc_min_unsigned = linalg.pooling_nwc_min_unsigned {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%pooling_nwc_min_unsigned_a, %pooling_nwc_min_unsigned_b : tensor<1x4x2xi8>, tensor<2xi8>) outs(%pooling_nwc_min_unsigned_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_min_unsigned_v = vector.transfer_read %pooling_nwc_min_unsigned[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_nwc_min_unsigned_v : vector<1x2x2xi32>
  // OUT: ( ( ( 2, 0 ), ( 0, 0 ) ) )

  %pooling_ncw_sum_a = arith.constant dense<[[[5, 1, 2, 2], [-4, 1, -1, 2]]]> : tensor<1x2x4xi8>
  %pooling_ncw_sum_b = tensor.empty() : tensor<2xi8>
  %pooling_ncw_sum_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %pooling_ncw_sum = linalg.pooling_ncw_sum {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%pooling_ncw_sum_a, %pooling_ncw_sum_b : tensor<1x2x4xi8>, tensor<2xi8>) outs(%pooling_ncw_sum_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_ncw_sum_v = vector.transfer_read %pooling_ncw_sum[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_ncw_sum_v : vector<1x2x2xi32>
  // OUT: ( ( ( 8, 4 ), ( -4, 4 ) ) )

  %pooling_ncw_max_a = arith.constant dense<[[[2, -1, -4, 2], [-2, 2, -3, -3]]]> : tensor<1x2x4xi8>
  %pooling_ncw_max_b = tensor.empty() : tensor<2xi8>
  %pooling_ncw_max_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %pooling_ncw_max = linalg.pooling_ncw_max {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%pooling_ncw_max_a, %pooling_ncw_max_b : tensor<1x2x4xi8>, tensor<2xi8>) outs(%pooling_ncw_max_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_ncw_max_v = vector.transfer_read %pooling_ncw_max[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %pooling_ncw_max_v : vector<1x2x2xi32>
  // OUT: ( ( ( 2, 2 ), ( 2, 1 ) ) )

  %pooling_nhwc_sum_a = arith.constant dense<[[[[2, 5], [1, 3], [-2, -2], [-4, -4]], [[4, -2], [2, -3], [5, 5], [1, 4]]]]> : tensor<1x2x4x2xi8>
  %pooling_nhwc_sum_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nhwc_sum_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %pooling_nhwc_sum = linalg.pooling_nhwc_sum {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%pooling_nhwc_sum_a, %pooling_nhwc_sum_b : tensor<1x2x4x2xi8>, tensor<2x2xi8>) outs(%pooling_nhwc_sum_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_sum_v = vector.transfer_read %pooling_nhwc_sum[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %pooling_nhwc_sum_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 10, 7 ), ( 1, 1 ) ) ) )

  %pooling_nhwc_max_a = arith.constant dense<[[[[-2, -2], [1, 0], [-2, 4], [-2, -3]], [[-3, 2], [3, -1], [0, -2], [-4, 3]]]]> : tensor<1x2x4x2xi8>
  %pooling_nhwc_max_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nhwc_max_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %pooling_nhwc_max = linalg.pooling_nhwc_max {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%pooling_nhwc_max_a, %pooling_nhwc_max_b : tensor<1x2x4x2xi8>, tensor<2x2xi8>) outs(%pooling_nhwc_max_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_max_v = vector.transfer_read %pooling_nhwc_max[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %pooling_nhwc_max_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 3, 2 ), ( 1, 4 ) ) ) )

  %pooling_nhwc_min_a = arith.constant dense<[[[[1, -4], [5, 2], [-3, 5], [-2, -1]], [[5, 2], [5, -1], [3, -2], [5, -1]]]]> : tensor<1x2x4x2xi8>
  %pooling_nhwc_min_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nhwc_min_c = arith.constant dense<100> : tensor<1x1x2x2xi32>
  %pooling_nhwc_min = linalg.pooling_nhwc_min {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%pooling_nhwc_min_a, %pooling_nhwc_min_b : tensor<1x2x4x2xi8>, tensor<2x2xi8>) outs(%pooling_nhwc_min_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_min_v = vector.transfer_read %pooling_nhwc_min[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %pooling_nhwc_min_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( -3, -4 ), ( -2, -1 ) ) ) )

  %pooling_nhwc_max_unsigned_a = arith.constant dense<[[[[-4, 2], [4, -2], [2, 1], [-3, -2]], [[-1, -1], [-4, 4], [-4, 1], [-3, 2]]]]> : tensor<1x2x4x2xi8>
  %pooling_nhwc_max_unsigned_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nhwc_max_unsigned_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %pooling_nhwc_max_unsigned = linalg.pooling_nhwc_max_unsigned {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%pooling_nhwc_max_unsigned_a, %pooling_nhwc_max_unsigned_b : tensor<1x2x4x2xi8>, tensor<2x2xi8>) outs(%pooling_nhwc_max_unsigned_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_max_unsigned_v = vector.transfer_read %pooling_nhwc_max_unsigned[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %pooling_nhwc_max_unsigned_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 255, 255 ), ( 253, 254 ) ) ) )

  %pooling_nhwc_min_unsigned_a = arith.constant dense<[[[[5, 3], [4, 0], [2, 0], [5, -1]], [[2, 2], [1, 3], [4, 3], [-2, -4]]]]> : tensor<1x2x4x2xi8>
  %pooling_nhwc_min_unsigned_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nhwc_min_unsigned_c = arith.constant dense<100> : tensor<1x1x2x2xi32>
  %pooling_nhwc_min_unsigned = linalg.pooling_nhwc_min_unsigned {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%pooling_nhwc_min_unsigned_a, %pooling_nhwc_min_unsigned_b : tensor<1x2x4x2xi8>, tensor<2x2xi8>) outs(%pooling_nhwc_min_unsigned_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_min_unsigned_v = vector.transfer_read %pooling_nhwc_min_unsigned[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %pooling_nhwc_min_unsigned_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 2, 0 ), ( 1, 0 ) ) ) )

  %pooling_nchw_sum_a = arith.constant dense<[[[[-4, 5, 3, 3], [-1, 3, 5, 3]], [[-2, 3, 2, -3], [-3, -2, 1, 2]]]]> : tensor<1x2x2x4xi8>
  %pooling_nchw_sum_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nchw_sum_c = arith.constant dense<1> : tensor<1x2x1x2xi32>
  %pooling_nchw_sum = linalg.pooling_nchw_sum {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%pooling_nchw_sum_a, %pooling_nchw_sum_b : tensor<1x2x2x4xi8>, tensor<2x2xi8>) outs(%pooling_nchw_sum_c : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %pooling_nchw_sum_v = vector.transfer_read %pooling_nchw_sum[%c0, %c0, %c0, %c0], %zero : tensor<1x2x1x2xi32>, vector<1x2x1x2xi32>
  vector.print %pooling_nchw_sum_v : vector<1x2x1x2xi32>
  // OUT: ( ( ( ( 4, 15 ) ), ( ( -3, 3 ) ) ) )

  %pooling_nchw_max_a = arith.constant dense<[[[[1, -3, 3, 4], [4, -4, -4, -2]], [[-3, 1, 4, -3], [-4, 4, 2, -2]]]]> : tensor<1x2x2x4xi8>
  %pooling_nchw_max_b = tensor.empty() : tensor<2x2xi8>
  %pooling_nchw_max_c = arith.constant dense<1> : tensor<1x2x1x2xi32>
  %pooling_nchw_max = linalg.pooling_nchw_max {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%pooling_nchw_max_a, %pooling_nchw_max_b : tensor<1x2x2x4xi8>, tensor<2x2xi8>) outs(%pooling_nchw_max_c : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %pooling_nchw_max_v = vector.transfer_read %pooling_nchw_max[%c0, %c0, %c0, %c0], %zero : tensor<1x2x1x2xi32>, vector<1x2x1x2xi32>
  vector.print %pooling_nchw_max_v : vector<1x2x1x2xi32>
  // OUT: ( ( ( ( 4, 4 ) ), ( ( 4, 4 ) ) ) )

  %pooling_ndhwc_sum_a = arith.constant dense<[[[[[-4, -3], [5, -3], [-1, -2], [3, 0]], [[-2, -1], [-3, 1], [5, 0], [-2, 1]]]]]> : tensor<1x1x2x4x2xi8>
  %pooling_ndhwc_sum_b = tensor.empty() : tensor<1x2x2xi8>
  %pooling_ndhwc_sum_c = arith.constant dense<1> : tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_sum = linalg.pooling_ndhwc_sum {strides = dense<[1, 1, 2]> : tensor<3xi64>, dilations = dense<[1, 1, 1]> : tensor<3xi64>}
    ins(%pooling_ndhwc_sum_a, %pooling_ndhwc_sum_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2xi8>) outs(%pooling_ndhwc_sum_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_sum_v = vector.transfer_read %pooling_ndhwc_sum[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %pooling_ndhwc_sum_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( -3, -5 ), ( 6, 0 ) ) ) ) )

  %pooling_ndhwc_max_a = arith.constant dense<[[[[[5, 0], [3, -2], [0, 4], [3, -1]], [[5, 0], [5, 4], [-1, 1], [1, -4]]]]]> : tensor<1x1x2x4x2xi8>
  %pooling_ndhwc_max_b = tensor.empty() : tensor<1x2x2xi8>
  %pooling_ndhwc_max_c = arith.constant dense<1> : tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_max = linalg.pooling_ndhwc_max {strides = dense<[1, 1, 1]> : tensor<3xi64>, dilations = dense<[1, 1, 2]> : tensor<3xi64>}
    ins(%pooling_ndhwc_max_a, %pooling_ndhwc_max_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2xi8>) outs(%pooling_ndhwc_max_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_max_v = vector.transfer_read %pooling_ndhwc_max[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %pooling_ndhwc_max_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( 5, 4 ), ( 5, 4 ) ) ) ) )

  %pooling_ndhwc_min_a = arith.constant dense<[[[[[-1, -2], [2, -2], [0, 1], [2, -2]], [[0, -3], [4, -4], [1, 3], [4, 4]]]]]> : tensor<1x1x2x4x2xi8>
  %pooling_ndhwc_min_b = tensor.empty() : tensor<1x2x2xi8>
  %pooling_ndhwc_min_c = arith.constant dense<100> : tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_min = linalg.pooling_ndhwc_min {strides = dense<[1, 1, 2]> : tensor<3xi64>, dilations = dense<[1, 1, 1]> : tensor<3xi64>}
    ins(%pooling_ndhwc_min_a, %pooling_ndhwc_min_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2xi8>) outs(%pooling_ndhwc_min_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %pooling_ndhwc_min_v = vector.transfer_read %pooling_ndhwc_min[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %pooling_ndhwc_min_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( -1, -4 ), ( 0, -2 ) ) ) ) )
  return
}
