// A window with a stride and a dilation is tiled down to single steps, which can be vectorized.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[[-1, -2], [1, 2], [3, 0], [4, -2], [3, 1], [-1, 0], [2, 0], [2, -2]]]> : tensor<1x8x2xi32>
  %window = tensor.empty() : tensor<2xi32>
  %start = arith.constant dense<-9> : tensor<1x3x2xi32>
  %r = linalg.pooling_nwc_max {strides = dense<2> : tensor<1xi64>, dilations = dense<3> : tensor<1xi64>}
    ins(%a, %window : tensor<1x8x2xi32>, tensor<2xi32>) outs(%start : tensor<1x3x2xi32>) -> tensor<1x3x2xi32>
  %r_v = vector.transfer_read %r[%c0, %c0, %c0], %zero : tensor<1x3x2xi32>, vector<1x3x2xi32>
  vector.print %r_v : vector<1x3x2xi32>
  // OUT: ( ( ( 4, -2 ), ( 3, 0 ), ( 3, 1 ) ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %pool = transform.structured.match ops{["linalg.pooling_nwc_max"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.tile_using_for %pool tile_sizes [0, 1, 0, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.structured.vectorize %tile vector_sizes [1, 1, 4, 1] : !transform.any_op
    transform.yield
  }
}
