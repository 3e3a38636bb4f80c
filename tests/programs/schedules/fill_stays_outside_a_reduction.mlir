// A fill must not be fused into a loop over the reduction, where it would run again.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[2, -1, 5, 0, -1, 2, 5], [5, -3, 5, -2, -2, -4, -4], [-3, -3, 5, -2, 1, -2, -4], [-4, -4, -2, -4, -3, -4, -3], [5, 1, -1, 4, -3, 2, -3]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[-1, -1, -1], [-3, -4, -4], [-3, 0, 3], [-3, -2, -3], [-1, 0, 1], [1, 2, 0], [-4, 1, 0]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 900, 144, 289 ), ( 100, 0, 729 ), ( 289, 144, 1444 ), ( 2116, 324, 576 ), ( 1, 225, 676 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.fuse %matmul tile_sizes [2, 0, 3]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
