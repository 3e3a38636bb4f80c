// A product and its fill are computed tile by tile in the loops of their consumer.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[5, 4, 2, 5, -2, 4, 0], [-3, 0, -4, 3, 4, -4, 2], [2, 3, -3, 3, -2, -1, -3], [0, -1, -4, -3, 1, 0, -4], [0, 4, 2, 4, 0, 0, -1]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[-3, 4, -4], [-2, 0, -1], [-1, -2, 1], [-1, 2, 1], [5, -1, 2], [4, 3, 3], [4, -4, -4]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 529, 1681, 64 ), ( 529, 441, 0 ), ( 1369, 1024, 25 ), ( 1, 324, 169 ), ( 289, 81, 49 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %square = transform.structured.match ops{["linalg.mul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.fuse %square tile_sizes [2, 2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
