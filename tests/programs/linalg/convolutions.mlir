// Each convolution, with a stride or a dilation along its last spatial dimension.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %minus_one = arith.constant -1 : i32

  %conv_1d_a = arith.constant dense<[4, 0, -2]> : tensor<3xi8>
  %conv_1d_b = arith.constant dense<[2, 4]> : tensor<2xi8>
  %conv_1d_c = arith.constant dense<1> : tensor<2xi32>
  %conv_1d = linalg.conv_1d
    ins(%conv_1d_a, %conv_1d_b : tensor<3xi8>, tensor<2xi8>) outs(%conv_1d_c : tensor<2xi32>) -> tensor<2xi32>
  %conv_1d_v = vector.transfer_read %conv_1d[%c0], %zero : tensor<2xi32>, vector<2xi32>
  vector.print %conv_1d_v : vector<2xi32>
  // OUT: ( 9, -7 )

  %conv_2d_a = arith.constant dense<[[0, 2, 1], [2, -1, -2]]> : tensor<2x3xi8>
  %conv_2d_b = arith.constant dense<[[-3, -2], [-2, -1]]> : tensor<2x2xi8>
  %conv_2d_c = arith.constant dense<1> : tensor<1x2xi32>
  %conv_2d = linalg.conv_2d
    ins(%conv_2d_a, %conv_2d_b : tensor<2x3xi8>, tensor<2x2xi8>) outs(%conv_2d_c : tensor<1x2xi32>) -> tensor<1x2xi32>
  %conv_2d_v = vector.transfer_read %conv_2d[%c0, %c0], %zero : tensor<1x2xi32>, vector<1x2xi32>
  vector.print %conv_2d_v : vector<1x2xi32>
  // OUT: ( ( -6, -3 ) )

  %conv_3d_a = arith.constant dense<[[[-1, -4, 3], [5, -2, 0]], [[0, -4, -2], [2, 4, 1]]]> : tensor<2x2x3xi8>
  %conv_3d_b = arith.constant dense<[[[5, 5], [1, -2]], [[4, 5], [-4, 3]]]> : tensor<2x2x2xi8>
  %conv_3d_c = arith.constant dense<1> : tensor<1x1x2xi32>
  %conv_3d = linalg.conv_3d
    ins(%conv_3d_a, %conv_3d_b : tensor<2x2x3xi8>, tensor<2x2x2xi8>) outs(%conv_3d_c : tensor<1x1x2xi32>) -> tensor<1x1x2xi32>
  %conv_3d_v = vector.transfer_read %conv_3d[%c0, %c0, %c0], %zero : tensor<1x1x2xi32>, vector<1x1x2xi32>
  vector.print %conv_3d_v : vector<1x1x2xi32>
  // OUT: ( ( ( -31, -45 ) ) )

  %conv_1d_nwc_wcf_a = arith.constant dense<[[[0, -3], [0, 4], [1, -2], [1, -1]]]> : tensor<1x4x2xi8>
  %conv_1d_nwc_wcf_b = arith.constant dense<[[[4, 4], [4, 1]], [[-1, 5], [-1, -1]]]> : tensor<2x2x2xi8>
  %conv_1d_nwc_wcf_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %conv_1d_nwc_wcf = linalg.conv_1d_nwc_wcf {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%conv_1d_nwc_wcf_a, %conv_1d_nwc_wcf_b : tensor<1x4x2xi8>, tensor<2x2x2xi8>) outs(%conv_1d_nwc_wcf_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %conv_1d_nwc_wcf_v = vector.transfer_read %conv_1d_nwc_wcf[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %conv_1d_nwc_wcf_v : vector<1x2x2xi32>
  // OUT: ( ( ( -10, 5 ), ( 17, 11 ) ) )

  %conv_1d_ncw_fcw_a = arith.constant dense<[[[2, -1, -1, 4], [3, 1, -4, -4]]]> : tensor<1x2x4xi8>
  %conv_1d_ncw_fcw_b = arith.constant dense<[[[0, 3], [0, -1]], [[5, 1], [3, 1]]]> : tensor<2x2x2xi8>
  %conv_1d_ncw_fcw_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %conv_1d_ncw_fcw = linalg.conv_1d_ncw_fcw {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%conv_1d_ncw_fcw_a, %conv_1d_ncw_fcw_b : tensor<1x2x4xi8>, tensor<2x2x2xi8>) outs(%conv_1d_ncw_fcw_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %conv_1d_ncw_fcw_v = vector.transfer_read %conv_1d_ncw_fcw[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %conv_1d_ncw_fcw_v : vector<1x2x2xi32>
  // OUT: ( ( ( -3, 17 ), ( 20, -16 ) ) )

  %conv_2d_nhwc_hwcf_a = arith.constant dense<[[[[1, -3], [-1, -3], [-1, 3], [-1, 1]], [[-1, 3], [5, 5], [-4, 3], [1, -3]]]]> : tensor<1x2x4x2xi8>
  %conv_2d_nhwc_hwcf_b = arith.constant dense<[[[[-3, 2], [-1, 3]], [[-2, 2], [1, -3]]], [[[2, 3], [2, -3]], [[-2, -2], [-2, -4]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nhwc_hwcf_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %conv_2d_nhwc_hwcf = linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_nhwc_hwcf_a, %conv_2d_nhwc_hwcf_b : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>) outs(%conv_2d_nhwc_hwcf_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_hwcf_v = vector.transfer_read %conv_2d_nhwc_hwcf[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %conv_2d_nhwc_hwcf_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 12, -33 ), ( 34, -5 ) ) ) )

  %conv_2d_nhwc_fhwc_a = arith.constant dense<[[[[-2, 5], [3, -2], [5, 5], [3, 1]], [[-2, 4], [4, -2], [-4, -4], [-3, 4]]]]> : tensor<1x2x4x2xi8>
  %conv_2d_nhwc_fhwc_b = arith.constant dense<[[[[-2, 2], [-1, -1]], [[-4, 0], [-1, 0]]], [[[4, -1], [5, 1]], [[0, 4], [2, -2]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nhwc_fhwc_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %conv_2d_nhwc_fhwc = linalg.conv_2d_nhwc_fhwc {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%conv_2d_nhwc_fhwc_a, %conv_2d_nhwc_fhwc_b : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>) outs(%conv_2d_nhwc_fhwc_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_fhwc_v = vector.transfer_read %conv_2d_nhwc_fhwc[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %conv_2d_nhwc_fhwc_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 18, 29 ), ( 16, 2 ) ) ) )

  %conv_2d_nchw_fchw_a = arith.constant dense<[[[[-4, 1, 3, 5], [4, 2, 4, -2]], [[4, -2, 4, 4], [-4, 3, -2, 5]]]]> : tensor<1x2x2x4xi8>
  %conv_2d_nchw_fchw_b = arith.constant dense<[[[[-4, -2], [-2, -2]], [[3, 5], [-3, 4]]], [[[-4, 1], [4, 4]], [[4, 3], [-3, 4]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nchw_fchw_c = arith.constant dense<1> : tensor<1x2x1x2xi32>
  %conv_2d_nchw_fchw = linalg.conv_2d_nchw_fchw {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_nchw_fchw_a, %conv_2d_nchw_fchw_b : tensor<1x2x2x4xi8>, tensor<2x2x2x2xi8>) outs(%conv_2d_nchw_fchw_c : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %conv_2d_nchw_fchw_v = vector.transfer_read %conv_2d_nchw_fchw[%c0, %c0, %c0, %c0], %zero : tensor<1x2x1x2xi32>, vector<1x2x1x2xi32>
  vector.print %conv_2d_nchw_fchw_v : vector<1x2x1x2xi32>
  // OUT: ( ( ( ( 31, 12 ) ), ( ( 84, 17 ) ) ) )

  %conv_2d_ngchw_fgchw_a = arith.constant dense<[[[[[-4, -1, -1, 0], [-4, -3, 4, 3]], [[4, -4, -3, 3], [1, 5, 4, 5]]], [[[4, -1, 0, 3], [4, 4, 3, 4]], [[-1, 4, 0, 4], [-1, 3, -2, 2]]]]]> : tensor<1x2x2x2x4xi8>
  %conv_2d_ngchw_fgchw_b = arith.constant dense<[[[[[-3, 2], [3, 1]], [[-3, -1], [2, -3]]], [[[-1, 0], [-3, -2]], [[1, -2], [0, -2]]]], [[[[3, -1], [-3, 2]], [[3, -2], [-1, -2]]], [[[2, 4], [2, 1]], [[2, -1], [1, 1]]]]]> : tensor<2x2x2x2x2xi8>
  %conv_2d_ngchw_fgchw_c = arith.constant dense<1> : tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_fgchw = linalg.conv_2d_ngchw_fgchw {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%conv_2d_ngchw_fgchw_a, %conv_2d_ngchw_fgchw_b : tensor<1x2x2x2x4xi8>, tensor<2x2x2x2x2xi8>) outs(%conv_2d_ngchw_fgchw_c : tensor<1x2x2x1x2xi32>) -> tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_fgchw_v = vector.transfer_read %conv_2d_ngchw_fgchw[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x2x1x2xi32>, vector<1x2x2x1x2xi32>
  vector.print %conv_2d_ngchw_fgchw_v : vector<1x2x2x1x2xi32>
  // OUT: ( ( ( ( ( -25, 18 ) ), ( ( 5, -37 ) ) ), ( ( ( -38, -28 ) ), ( ( 13, 19 ) ) ) ) )

  %conv_2d_ngchw_gfchw_a = arith.constant dense<[[[[[-3, 1, -4, 1], [4, 3, 3, -4]], [[2, 1, 4, 5], [0, 4, -3, -3]]], [[[-1, -3, -3, 0], [0, -4, -2, 0]], [[-2, 2, 0, 2], [-2, 4, 4, 5]]]]]> : tensor<1x2x2x2x4xi8>
  %conv_2d_ngchw_gfchw_b = arith.constant dense<[[[[[3, 1], [-3, 0]], [[-4, -2], [2, -3]]], [[[0, -4], [-3, 0]], [[-3, 5], [-1, -3]]]], [[[[0, -3], [3, -4]], [[1, 4], [2, 0]]], [[[5, -2], [-4, 4]], [[-1, -3], [-2, 0]]]]]> : tensor<2x2x2x2x2xi8>
  %conv_2d_ngchw_gfchw_c = arith.constant dense<1> : tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_gfchw = linalg.conv_2d_ngchw_gfchw {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_ngchw_gfchw_a, %conv_2d_ngchw_gfchw_b : tensor<1x2x2x2x4xi8>, tensor<2x2x2x2x2xi8>) outs(%conv_2d_ngchw_gfchw_c : tensor<1x2x2x1x2xi32>) -> tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_gfchw_v = vector.transfer_read %conv_2d_ngchw_gfchw[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x2x1x2xi32>, vector<1x2x2x1x2xi32>
  vector.print %conv_2d_ngchw_gfchw_v : vector<1x2x2x1x2xi32>
  // OUT: ( ( ( ( ( -31, -1 ) ), ( ( 28, 15 ) ) ), ( ( ( 12, 7 ) ), ( ( 0, -14 ) ) ) ) )

  %conv_2d_nhwgc_gfhwc_a = arith.constant dense<[[[[[-4, -2], [-1, 0]], [[0, 4], [-1, 0]], [[3, 4], [-2, 0]], [[1, -4], [0, -4]]], [[[-4, -4], [4, 4]], [[-1, 4], [3, -1]], [[3, -3], [2, 3]], [[4, 2], [4, 0]]]]]> : tensor<1x2x4x2x2xi8>
  %conv_2d_nhwgc_gfhwc_b = arith.constant dense<[[[[[-1, -1], [1, -1]], [[-2, 2], [1, -4]]], [[[-2, -4], [-3, 0]], [[2, -2], [-4, -3]]]], [[[[2, 4], [0, 5]], [[-1, 0], [-4, 3]]], [[[-2, -2], [0, 3]], [[-4, 0], [1, 1]]]]]> : tensor<2x2x2x2x2xi8>
  %conv_2d_nhwgc_gfhwc_c = arith.constant dense<1> : tensor<1x1x2x2x2xi32>
  %conv_2d_nhwgc_gfhwc = linalg.conv_2d_nhwgc_gfhwc {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%conv_2d_nhwgc_gfhwc_a, %conv_2d_nhwgc_gfhwc_b : tensor<1x2x4x2x2xi8>, tensor<2x2x2x2x2xi8>) outs(%conv_2d_nhwgc_gfhwc_c : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %conv_2d_nhwgc_gfhwc_v = vector.transfer_read %conv_2d_nhwgc_gfhwc[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2x2xi32>, vector<1x1x2x2x2xi32>
  vector.print %conv_2d_nhwgc_gfhwc_v : vector<1x1x2x2x2xi32>
  // OUT: ( ( ( ( ( -14, 9 ), ( -20, -11 ) ), ( ( -17, -34 ), ( -41, -11 ) ) ) ) )

  %conv_3d_ndhwc_dhwcf_a = arith.constant dense<[[[[[4, 1], [-1, -4], [0, -1], [1, -2]], [[-4, 1], [2, -3], [3, 0], [4, -1]]]]]> : tensor<1x1x2x4x2xi8>
  %conv_3d_ndhwc_dhwcf_b = arith.constant dense<[[[[[-1, 4], [-4, -3]], [[0, -3], [-2, 2]]], [[[5, -4], [2, -4]], [[0, 0], [-1, -3]]]]]> : tensor<1x2x2x2x2xi8>
  %conv_3d_ndhwc_dhwcf_c = arith.constant dense<1> : tensor<1x1x1x2x2xi32>
  %conv_3d_ndhwc_dhwcf = linalg.conv_3d_ndhwc_dhwcf {strides = dense<[1, 1, 1]> : tensor<3xi64>, dilations = dense<[1, 1, 2]> : tensor<3xi64>}
    ins(%conv_3d_ndhwc_dhwcf_a, %conv_3d_ndhwc_dhwcf_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2x2x2xi8>) outs(%conv_3d_ndhwc_dhwcf_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %conv_3d_ndhwc_dhwcf_v = vector.transfer_read %conv_3d_ndhwc_dhwcf[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %conv_3d_ndhwc_dhwcf_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( -23, 24 ), ( 27, 9 ) ) ) ) )

  %conv_3d_ncdhw_fcdhw_a = arith.constant dense<[[[[[5, 4, -2, 5], [2, 1, 3, -2]]], [[[0, 5, -2, -4], [4, 2, 4, -2]]]]]> : tensor<1x2x1x2x4xi8>
  %conv_3d_ncdhw_fcdhw_b = arith.constant dense<[[[[[4, 4], [5, -4]]], [[[5, -1], [-3, -4]]]], [[[[-4, -2], [1, -3]]], [[[2, 3], [4, -4]]]]]> : tensor<2x2x1x2x2xi8>
  %conv_3d_ncdhw_fcdhw_c = arith.constant dense<1> : tensor<1x2x1x1x2xi32>
  %conv_3d_ncdhw_fcdhw = linalg.conv_3d_ncdhw_fcdhw {strides = dense<[1, 1, 2]> : tensor<3xi64>, dilations = dense<[1, 1, 1]> : tensor<3xi64>}
    ins(%conv_3d_ncdhw_fcdhw_a, %conv_3d_ncdhw_fcdhw_b : tensor<1x2x1x2x4xi8>, tensor<2x2x1x2x2xi8>) outs(%conv_3d_ncdhw_fcdhw_c : tensor<1x2x1x1x2xi32>) -> tensor<1x2x1x1x2xi32>
  %conv_3d_ncdhw_fcdhw_v = vector.transfer_read %conv_3d_ncdhw_fcdhw[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x1x1x2xi32>, vector<1x2x1x1x2xi32>
  vector.print %conv_3d_ncdhw_fcdhw_v : vector<1x2x1x1x2xi32>
  // OUT: ( ( ( ( ( 18, 26 ) ) ), ( ( ( -5, 16 ) ) ) ) )

  %conv_2d_nhwc_hwcf_q_a = arith.constant dense<[[[[-4, 4], [-1, 3], [0, -4], [3, -3]], [[4, 4], [-3, 4], [-3, 3], [0, -3]]]]> : tensor<1x2x4x2xi8>
  %conv_2d_nhwc_hwcf_q_b = arith.constant dense<[[[[0, -1], [-1, -1]], [[3, 3], [2, -3]]], [[[3, 0], [-4, 5]], [[-1, -3], [5, -2]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nhwc_hwcf_q_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %conv_2d_nhwc_hwcf_q = linalg.conv_2d_nhwc_hwcf_q {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_nhwc_hwcf_q_a, %conv_2d_nhwc_hwcf_q_b, %two, %minus_one : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%conv_2d_nhwc_hwcf_q_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_hwcf_q_v = vector.transfer_read %conv_2d_nhwc_hwcf_q[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %conv_2d_nhwc_hwcf_q_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( -23, 28 ), ( -69, 31 ) ) ) )

  %conv_2d_nhwc_fhwc_q_a = arith.constant dense<[[[[1, 0], [0, 5], [5, -2], [-4, 3]], [[-4, 3], [0, -3], [-1, 3], [0, 4]]]]> : tensor<1x2x4x2xi8>
  %conv_2d_nhwc_fhwc_q_b = arith.constant dense<[[[[0, 3], [3, 3]], [[-3, 4], [-1, 0]]], [[[-3, 3], [-4, 0]], [[3, -3], [4, 3]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nhwc_fhwc_q_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %conv_2d_nhwc_fhwc_q = linalg.conv_2d_nhwc_fhwc_q {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%conv_2d_nhwc_fhwc_q_a, %conv_2d_nhwc_fhwc_q_b, %two, %minus_one : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%conv_2d_nhwc_fhwc_q_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_fhwc_q_v = vector.transfer_read %conv_2d_nhwc_fhwc_q[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %conv_2d_nhwc_fhwc_q_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 8, -52 ), ( -19, -18 ) ) ) )

  %conv_2d_nchw_fchw_q_a = arith.constant dense<[[[[0, 2, -1, -1], [-3, 5, -3, -2]], [[4, 0, 1, -2], [5, 4, 0, -3]]]]> : tensor<1x2x2x4xi8>
  %conv_2d_nchw_fchw_q_b = arith.constant dense<[[[[1, -1], [3, 3]], [[2, -4], [-2, -4]]], [[[3, 3], [2, 0]], [[-2, 2], [1, 2]]]]> : tensor<2x2x2x2xi8>
  %conv_2d_nchw_fchw_q_c = arith.constant dense<1> : tensor<1x2x1x2xi32>
  %conv_2d_nchw_fchw_q = linalg.conv_2d_nchw_fchw_q {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_nchw_fchw_q_a, %conv_2d_nchw_fchw_q_b, %two, %minus_one : tensor<1x2x2x4xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%conv_2d_nchw_fchw_q_c : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %conv_2d_nchw_fchw_q_v = vector.transfer_read %conv_2d_nchw_fchw_q[%c0, %c0, %c0, %c0], %zero : tensor<1x2x1x2xi32>, vector<1x2x1x2xi32>
  vector.print %conv_2d_nchw_fchw_q_v : vector<1x2x1x2xi32>
  // OUT: ( ( ( ( -31, 16 ) ), ( ( -44, -27 ) ) ) )

  %conv_2d_ngchw_gfchw_q_a = arith.constant dense<[[[[[1, -3, 1, -4], [1, 1, 2, -3]], [[-1, -4, 0, 0], [1, -3, 2, 2]]], [[[5, -3, 1, 2], [0, -4, 0, -3]], [[-4, 0, -2, -1], [0, 2, 4, 1]]]]]> : tensor<1x2x2x2x4xi8>
  %conv_2d_ngchw_gfchw_q_b = arith.constant dense<[[[[[-1, 1], [2, -4]], [[2, 4], [4, -1]]], [[[-3, -4], [2, 3]], [[5, -2], [0, 3]]]], [[[[-4, 4], [-2, -2]], [[3, 2], [1, 0]]], [[[0, 0], [0, 2]], [[-1, 0], [3, 4]]]]]> : tensor<2x2x2x2x2xi8>
  %conv_2d_ngchw_gfchw_q_c = arith.constant dense<1> : tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_gfchw_q = linalg.conv_2d_ngchw_gfchw_q {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%conv_2d_ngchw_gfchw_q_a, %conv_2d_ngchw_gfchw_q_b, %two, %minus_one : tensor<1x2x2x2x4xi8>, tensor<2x2x2x2x2xi8>, i32, i32) outs(%conv_2d_ngchw_gfchw_q_c : tensor<1x2x2x1x2xi32>) -> tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_gfchw_q_v = vector.transfer_read %conv_2d_ngchw_gfchw_q[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x2x1x2xi32>, vector<1x2x2x1x2xi32>
  vector.print %conv_2d_ngchw_gfchw_q_v : vector<1x2x2x1x2xi32>
  // OUT: ( ( ( ( ( -53, -12 ) ), ( ( -22, -9 ) ) ), ( ( ( -59, -11 ) ), ( ( -31, -17 ) ) ) ) )

  %conv_2d_nhwgc_gfhwc_q_a = arith.constant dense<[[[[[2, -3], [-2, -2]], [[-3, -1], [4, 3]], [[4, -1], [3, 1]], [[3, 2], [-2, 4]]], [[[-1, -1], [-3, -2]], [[1, 4], [-3, 1]], [[-1, 1], [0, 5]], [[-1, -4], [2, 2]]]]]> : tensor<1x2x4x2x2xi8>
  %conv_2d_nhwgc_gfhwc_q_b = arith.constant dense<[[[[[2, 4], [-1, 2]], [[0, 1], [-4, 3]]], [[[0, 5], [1, -2]], [[4, 4], [-1, -3]]]], [[[[0, -1], [2, 2]], [[3, 2], [0, -4]]], [[[-2, -4], [2, 3]], [[5, 3], [-4, -3]]]]]> : tensor<2x2x2x2x2xi8>
  %conv_2d_nhwgc_gfhwc_q_c = arith.constant dense<1> : tensor<1x1x2x2x2xi32>
  %conv_2d_nhwgc_gfhwc_q = linalg.conv_2d_nhwgc_gfhwc_q {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%conv_2d_nhwgc_gfhwc_q_a, %conv_2d_nhwgc_gfhwc_q_b, %two, %minus_one : tensor<1x2x4x2x2xi8>, tensor<2x2x2x2x2xi8>, i32, i32) outs(%conv_2d_nhwgc_gfhwc_q_c : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %conv_2d_nhwgc_gfhwc_q_v = vector.transfer_read %conv_2d_nhwgc_gfhwc_q[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2x2xi32>, vector<1x1x2x2x2xi32>
  vector.print %conv_2d_nhwgc_gfhwc_q_v : vector<1x1x2x2x2xi32>
  // OUT: ( ( ( ( ( -37, -50 ), ( -46, -30 ) ), ( ( -41, -3 ), ( -26, -42 ) ) ) ) )

  %conv_3d_ndhwc_dhwcf_q_a = arith.constant dense<[[[[[2, 4], [3, 3], [-1, -3], [-1, -2]], [[-2, 4], [-3, 3], [-3, 4], [-4, -4]]]]]> : tensor<1x1x2x4x2xi8>
  %conv_3d_ndhwc_dhwcf_q_b = arith.constant dense<[[[[[-2, -1], [5, -4]], [[0, -2], [0, 4]]], [[[2, -3], [-3, -3]], [[0, 4], [5, -1]]]]]> : tensor<1x2x2x2x2xi8>
  %conv_3d_ndhwc_dhwcf_q_c = arith.constant dense<1> : tensor<1x1x1x2x2xi32>
  %conv_3d_ndhwc_dhwcf_q = linalg.conv_3d_ndhwc_dhwcf_q {strides = dense<[1, 1, 2]> : tensor<3xi64>, dilations = dense<[1, 1, 1]> : tensor<3xi64>}
    ins(%conv_3d_ndhwc_dhwcf_q_a, %conv_3d_ndhwc_dhwcf_q_b, %two, %minus_one : tensor<1x1x2x4x2xi8>, tensor<1x2x2x2x2xi8>, i32, i32) outs(%conv_3d_ndhwc_dhwcf_q_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %conv_3d_ndhwc_dhwcf_q_v = vector.transfer_read %conv_3d_ndhwc_dhwcf_q[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %conv_3d_ndhwc_dhwcf_q_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( 0, -22 ), ( -94, -25 ) ) ) ) )
  return
}
