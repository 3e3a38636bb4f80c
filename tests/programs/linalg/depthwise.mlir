// Each depthwise convolution, with a stride or a dilation along its last spatial dimension.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %minus_one = arith.constant -1 : i32

  %depthwise_conv_1d_nwc_wc_a = arith.constant dense<[[[2, 0], [-1, 5], [-4, -4], [4, 0]]]> : tensor<1x4x2xi8>
  %depthwise_conv_1d_nwc_wc_b = arith.constant dense<[[3, 0], [1, -1]]> : tensor<2x2xi8>
  %depthwise_conv_1d_nwc_wc_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %depthwise_conv_1d_nwc_wc = linalg.depthwise_conv_1d_nwc_wc {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%depthwise_conv_1d_nwc_wc_a, %depthwise_conv_1d_nwc_wc_b : tensor<1x4x2xi8>, tensor<2x2xi8>) outs(%depthwise_conv_1d_nwc_wc_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %depthwise_conv_1d_nwc_wc_v = vector.transfer_read %depthwise_conv_1d_nwc_wc[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %depthwise_conv_1d_nwc_wc_v : vector<1x2x2xi32>
  // OUT: ( ( ( 3, 5 ), ( 2, 1 ) ) )

  %depthwise_conv_1d_ncw_cw_a = arith.constant dense<[[[3, 4, -1, 4], [-1, -4, 2, 0]]]> : tensor<1x2x4xi8>
  %depthwise_conv_1d_ncw_cw_b = arith.constant dense<[[-4, -4], [-1, 3]]> : tensor<2x2xi8>
  %depthwise_conv_1d_ncw_cw_c = arith.constant dense<1> : tensor<1x2x2xi32>
  %depthwise_conv_1d_ncw_cw = linalg.depthwise_conv_1d_ncw_cw {strides = dense<[2]> : tensor<1xi64>, dilations = dense<[1]> : tensor<1xi64>}
    ins(%depthwise_conv_1d_ncw_cw_a, %depthwise_conv_1d_ncw_cw_b : tensor<1x2x4xi8>, tensor<2x2xi8>) outs(%depthwise_conv_1d_ncw_cw_c : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %depthwise_conv_1d_ncw_cw_v = vector.transfer_read %depthwise_conv_1d_ncw_cw[%c0, %c0, %c0], %zero : tensor<1x2x2xi32>, vector<1x2x2xi32>
  vector.print %depthwise_conv_1d_ncw_cw_v : vector<1x2x2xi32>
  // OUT: ( ( ( -27, -11 ), ( -10, -1 ) ) )

  %depthwise_conv_1d_nwc_wcm_a = arith.constant dense<[[[2, -3], [0, -1], [2, 1], [-1, 3]]]> : tensor<1x4x2xi8>
  %depthwise_conv_1d_nwc_wcm_b = arith.constant dense<[[[-4, 1], [2, 1]], [[2, -1], [-4, 0]]]> : tensor<2x2x2xi8>
  %depthwise_conv_1d_nwc_wcm_c = arith.constant dense<1> : tensor<1x2x2x2xi32>
  %depthwise_conv_1d_nwc_wcm = linalg.depthwise_conv_1d_nwc_wcm {strides = dense<[1]> : tensor<1xi64>, dilations = dense<[2]> : tensor<1xi64>}
    ins(%depthwise_conv_1d_nwc_wcm_a, %depthwise_conv_1d_nwc_wcm_b : tensor<1x4x2xi8>, tensor<2x2x2xi8>) outs(%depthwise_conv_1d_nwc_wcm_c : tensor<1x2x2x2xi32>) -> tensor<1x2x2x2xi32>
  %depthwise_conv_1d_nwc_wcm_v = vector.transfer_read %depthwise_conv_1d_nwc_wcm[%c0, %c0, %c0, %c0], %zero : tensor<1x2x2x2xi32>, vector<1x2x2x2xi32>
  vector.print %depthwise_conv_1d_nwc_wcm_v : vector<1x2x2x2xi32>
  // OUT: ( ( ( ( -3, 1 ), ( -9, -2 ) ), ( ( -1, 2 ), ( -13, 0 ) ) ) )

  %depthwise_conv_2d_nhwc_hwc_a = arith.constant dense<[[[[4, -3], [-1, 3], [-1, 0], [-1, -1]], [[3, -1], [0, 0], [-3, 5], [3, 5]]]]> : tensor<1x2x4x2xi8>
  %depthwise_conv_2d_nhwc_hwc_b = arith.constant dense<[[[-2, -1], [3, 2]], [[-4, 5], [-2, 2]]]> : tensor<2x2x2xi8>
  %depthwise_conv_2d_nhwc_hwc_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %depthwise_conv_2d_nhwc_hwc = linalg.depthwise_conv_2d_nhwc_hwc {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%depthwise_conv_2d_nhwc_hwc_a, %depthwise_conv_2d_nhwc_hwc_b : tensor<1x2x4x2xi8>, tensor<2x2x2xi8>) outs(%depthwise_conv_2d_nhwc_hwc_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %depthwise_conv_2d_nhwc_hwc_v = vector.transfer_read %depthwise_conv_2d_nhwc_hwc[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %depthwise_conv_2d_nhwc_hwc_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( -22, 5 ), ( 6, 34 ) ) ) )

  %depthwise_conv_2d_nchw_chw_a = arith.constant dense<[[[[-4, -1, -4, 5], [-2, 2, -4, -4]], [[-2, 2, 3, 1], [-3, -3, -2, 1]]]]> : tensor<1x2x2x4xi8>
  %depthwise_conv_2d_nchw_chw_b = arith.constant dense<[[[-1, -2], [4, 3]], [[-4, 0], [2, 1]]]> : tensor<2x2x2xi8>
  %depthwise_conv_2d_nchw_chw_c = arith.constant dense<1> : tensor<1x2x1x2xi32>
  %depthwise_conv_2d_nchw_chw = linalg.depthwise_conv_2d_nchw_chw {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%depthwise_conv_2d_nchw_chw_a, %depthwise_conv_2d_nchw_chw_b : tensor<1x2x2x4xi8>, tensor<2x2x2xi8>) outs(%depthwise_conv_2d_nchw_chw_c : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %depthwise_conv_2d_nchw_chw_v = vector.transfer_read %depthwise_conv_2d_nchw_chw[%c0, %c0, %c0, %c0], %zero : tensor<1x2x1x2xi32>, vector<1x2x1x2xi32>
  vector.print %depthwise_conv_2d_nchw_chw_v : vector<1x2x1x2xi32>
  // OUT: ( ( ( ( -7, -12 ) ), ( ( 1, -12 ) ) ) )

  %depthwise_conv_2d_nhwc_hwcm_a = arith.constant dense<[[[[1, 3], [-2, -3], [-4, -3], [0, -3]], [[1, 2], [-3, 4], [-1, 2], [1, 0]]]]> : tensor<1x2x4x2xi8>
  %depthwise_conv_2d_nhwc_hwcm_b = arith.constant dense<[[[[2, -3], [-4, 3]], [[-1, 1], [4, 3]]], [[[-1, 1], [1, 3]], [[-4, 2], [-1, 2]]]]> : tensor<2x2x2x2xi8>
  %depthwise_conv_2d_nhwc_hwcm_c = arith.constant dense<1> : tensor<1x1x2x2x2xi32>
  %depthwise_conv_2d_nhwc_hwcm = linalg.depthwise_conv_2d_nhwc_hwcm {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%depthwise_conv_2d_nhwc_hwcm_a, %depthwise_conv_2d_nhwc_hwcm_b : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>) outs(%depthwise_conv_2d_nhwc_hwcm_c : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %depthwise_conv_2d_nhwc_hwcm_v = vector.transfer_read %depthwise_conv_2d_nhwc_hwcm[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2x2xi32>, vector<1x1x2x2x2xi32>
  vector.print %depthwise_conv_2d_nhwc_hwcm_v : vector<1x1x2x2x2xi32>
  // OUT: ( ( ( ( ( 16, -9 ), ( -25, 15 ) ), ( ( -10, 14 ), ( 3, -11 ) ) ) ) )

  %depthwise_conv_2d_nhwc_hwc_q_a = arith.constant dense<[[[[-4, 2], [-4, 3], [-3, -4], [0, -1]], [[-3, 5], [1, 1], [0, 1], [5, -4]]]]> : tensor<1x2x4x2xi8>
  %depthwise_conv_2d_nhwc_hwc_q_b = arith.constant dense<[[[0, 1], [0, 0]], [[-4, 5], [-3, -4]]]> : tensor<2x2x2xi8>
  %depthwise_conv_2d_nhwc_hwc_q_c = arith.constant dense<1> : tensor<1x1x2x2xi32>
  %depthwise_conv_2d_nhwc_hwc_q = linalg.depthwise_conv_2d_nhwc_hwc_q {strides = dense<[1, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%depthwise_conv_2d_nhwc_hwc_q_a, %depthwise_conv_2d_nhwc_hwc_q_b, %two, %minus_one : tensor<1x2x4x2xi8>, tensor<2x2x2xi8>, i32, i32) outs(%depthwise_conv_2d_nhwc_hwc_q_c : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %depthwise_conv_2d_nhwc_hwc_q_v = vector.transfer_read %depthwise_conv_2d_nhwc_hwc_q[%c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2xi32>, vector<1x1x2x2xi32>
  vector.print %depthwise_conv_2d_nhwc_hwc_q_v : vector<1x1x2x2xi32>
  // OUT: ( ( ( ( 9, 16 ), ( -10, 12 ) ) ) )

  %depthwise_conv_2d_nhwc_hwcm_q_a = arith.constant dense<[[[[-1, -3], [3, 3], [2, 0], [2, 3]], [[-2, 3], [-2, -4], [0, -2], [5, -1]]]]> : tensor<1x2x4x2xi8>
  %depthwise_conv_2d_nhwc_hwcm_q_b = arith.constant dense<[[[[1, 1], [3, 1]], [[5, -3], [4, -1]]], [[[2, -2], [-1, 2]], [[-3, -4], [3, 4]]]]> : tensor<2x2x2x2xi8>
  %depthwise_conv_2d_nhwc_hwcm_q_c = arith.constant dense<1> : tensor<1x1x2x2x2xi32>
  %depthwise_conv_2d_nhwc_hwcm_q = linalg.depthwise_conv_2d_nhwc_hwcm_q {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 1]> : tensor<2xi64>}
    ins(%depthwise_conv_2d_nhwc_hwcm_q_a, %depthwise_conv_2d_nhwc_hwcm_q_b, %two, %minus_one : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%depthwise_conv_2d_nhwc_hwcm_q_c : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %depthwise_conv_2d_nhwc_hwcm_q_v = vector.transfer_read %depthwise_conv_2d_nhwc_hwcm_q[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x2x2x2xi32>, vector<1x1x2x2x2xi32>
  vector.print %depthwise_conv_2d_nhwc_hwcm_q_v : vector<1x1x2x2x2xi32>
  // OUT: ( ( ( ( ( -3, 9 ), ( -38, -36 ) ), ( ( -11, -6 ), ( -14, -30 ) ) ) ) )

  %depthwise_conv_3d_ndhwc_dhwc_a = arith.constant dense<[[[[[4, 1], [-2, 2], [-3, -3], [0, 5]], [[-3, -1], [-3, 2], [3, 3], [-2, -1]]]]]> : tensor<1x1x2x4x2xi8>
  %depthwise_conv_3d_ndhwc_dhwc_b = arith.constant dense<[[[[-2, 2], [3, 5]], [[-1, 4], [-3, 0]]]]> : tensor<1x2x2x2xi8>
  %depthwise_conv_3d_ndhwc_dhwc_c = arith.constant dense<1> : tensor<1x1x1x2x2xi32>
  %depthwise_conv_3d_ndhwc_dhwc = linalg.depthwise_conv_3d_ndhwc_dhwc {strides = dense<[1, 1, 1]> : tensor<3xi64>, dilations = dense<[1, 1, 2]> : tensor<3xi64>}
    ins(%depthwise_conv_3d_ndhwc_dhwc_a, %depthwise_conv_3d_ndhwc_dhwc_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2x2xi8>) outs(%depthwise_conv_3d_ndhwc_dhwc_c : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %depthwise_conv_3d_ndhwc_dhwc_v = vector.transfer_read %depthwise_conv_3d_ndhwc_dhwc[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2xi32>, vector<1x1x1x2x2xi32>
  vector.print %depthwise_conv_3d_ndhwc_dhwc_v : vector<1x1x1x2x2xi32>
  // OUT: ( ( ( ( ( -22, -16 ), ( 14, 38 ) ) ) ) )

  %depthwise_conv_3d_ncdhw_cdhw_a = arith.constant dense<[[[[[0, 0, 5, 0], [1, 0, 0, -1]]], [[[3, -1, -2, -1], [-1, -2, 0, 5]]]]]> : tensor<1x2x1x2x4xi8>
  %depthwise_conv_3d_ncdhw_cdhw_b = arith.constant dense<[[[[-1, 1], [-3, 2]]], [[[0, -1], [4, 4]]]]> : tensor<2x1x2x2xi8>
  %depthwise_conv_3d_ncdhw_cdhw_c = arith.constant dense<1> : tensor<1x2x1x1x2xi32>
  %depthwise_conv_3d_ncdhw_cdhw = linalg.depthwise_conv_3d_ncdhw_cdhw {strides = dense<[1, 1, 2]> : tensor<3xi64>, dilations = dense<[1, 1, 1]> : tensor<3xi64>}
    ins(%depthwise_conv_3d_ncdhw_cdhw_a, %depthwise_conv_3d_ncdhw_cdhw_b : tensor<1x2x1x2x4xi8>, tensor<2x1x2x2xi8>) outs(%depthwise_conv_3d_ncdhw_cdhw_c : tensor<1x2x1x1x2xi32>) -> tensor<1x2x1x1x2xi32>
  %depthwise_conv_3d_ncdhw_cdhw_v = vector.transfer_read %depthwise_conv_3d_ncdhw_cdhw[%c0, %c0, %c0, %c0, %c0], %zero : tensor<1x2x1x1x2xi32>, vector<1x2x1x1x2xi32>
  vector.print %depthwise_conv_3d_ncdhw_cdhw_v : vector<1x2x1x1x2xi32>
  // OUT: ( ( ( ( ( -2, -6 ) ) ), ( ( ( -10, 22 ) ) ) ) )

  %depthwise_conv_3d_ndhwc_dhwcm_a = arith.constant dense<[[[[[-1, -3], [3, -4], [-3, -4], [3, -1]], [[3, 1], [-4, 0], [-1, -3], [-4, -1]]]]]> : tensor<1x1x2x4x2xi8>
  %depthwise_conv_3d_ndhwc_dhwcm_b = arith.constant dense<[[[[[5, 5], [-1, -3]], [[1, 4], [-2, 3]]], [[[5, 0], [-4, -3]], [[5, 5], [1, -1]]]]]> : tensor<1x2x2x2x2xi8>
  %depthwise_conv_3d_ndhwc_dhwcm_c = arith.constant dense<1> : tensor<1x1x1x2x2x2xi32>
  %depthwise_conv_3d_ndhwc_dhwcm = linalg.depthwise_conv_3d_ndhwc_dhwcm {strides = dense<[1, 1, 1]> : tensor<3xi64>, dilations = dense<[1, 1, 2]> : tensor<3xi64>}
    ins(%depthwise_conv_3d_ndhwc_dhwcm_a, %depthwise_conv_3d_ndhwc_dhwcm_b : tensor<1x1x2x4x2xi8>, tensor<1x2x2x2x2xi8>) outs(%depthwise_conv_3d_ndhwc_dhwcm_c : tensor<1x1x1x2x2x2xi32>) -> tensor<1x1x1x2x2x2xi32>
  %depthwise_conv_3d_ndhwc_dhwcm_v = vector.transfer_read %depthwise_conv_3d_ndhwc_dhwcm[%c0, %c0, %c0, %c0, %c0, %c0], %zero : tensor<1x1x1x2x2x2xi32>, vector<1x1x1x2x2x2xi32>
  vector.print %depthwise_conv_3d_ndhwc_dhwcm_v : vector<1x1x1x2x2x2xi32>
  // OUT: ( ( ( ( ( ( 3, -21 ), ( 5, -2 ) ), ( ( -21, 8 ), ( 6, 11 ) ) ) ) ) )
  return
}
