// Four threads share five rows, so the last gets none; the fill follows them into the loop.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[0, -4, 1, 1, 5, 4, 3], [0, 5, -4, 2, -4, 2, 4], [-3, 1, 3, -4, 4, 5, -1], [-3, 5, 0, -2, 2, -4, 4], [-1, 0, -4, -4, 1, 3, -3]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[3, -2, 3], [5, 1, 4], [0, 5, -2], [0, -1, -1], [3, -2, -3], [-3, 3, 4], [-3, 1, 1]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 625, 36, 196 ), ( 16, 4, 2601 ), ( 9, 1089, 1 ), ( 529, 4, 16 ), ( 1, 81, 256 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %forall = transform.structured.tile_using_forall %matmul num_threads [4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %fused, %loop = transform.structured.fuse_into_containing_op %fill into %forall
      : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
