// Tiles that do not divide the ranges are vectorized under masks.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[4, 1, 4, -1, 2, 5, 0], [5, -2, -1, 1, 5, 3, -2], [-2, -4, -1, -2, 3, -3, -3], [-2, 0, 2, 0, -4, -4, 4], [1, 5, 5, 3, 5, 4, 3]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[-1, -2, -4], [-4, -4, 4], [-4, 2, -2], [-1, -2, -4], [-3, -4, 5], [4, -1, -2], [2, -1, 4]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 64, 196, 225 ), ( 0, 676, 324 ), ( 4, 289, 144 ), ( 1, 625, 81 ), ( 1296, 1936, 576 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [2, 2, 4] interchange = [2, 0, 1]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.structured.vectorize %tile vector_sizes [2, 2, 4] : !transform.any_op
    transform.loop.unroll %loops#1 {factor = 2} : !transform.any_op
    %square = transform.structured.match ops{["linalg.mul"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %square vector_sizes [8, 4] : !transform.any_op
    transform.yield
  }
}
