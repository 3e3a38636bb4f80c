// A reduction is cut into partial sums whose last tile is short.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[-3, 2, 2, -3, 2, -4, 1], [-1, 0, 0, 2, 4, 4, -2], [2, -1, 3, -2, 4, 5, 5], [-4, 1, 5, 1, 4, -2, 3], [4, 1, -2, 3, 3, 0, 5]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[-1, -2, 1], [3, -1, 4], [-1, 0, 0], [5, -2, -2], [-1, 1, 5], [4, 1, -2], [-1, 1, -1]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 676, 100, 841 ), ( 676, 25, 100 ), ( 36, 256, 64 ), ( 49, 121, 400 ), ( 81, 36, 169 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %fill, %tile, %sum, %loop = transform.structured.tile_reduction_using_for %matmul by tile_sizes = [0, 0, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
