// Operands are packed into incomplete tiles, and the loops are reordered.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[-4, 5, 2, 4, -2, 1, -4], [2, 3, -3, -4, 0, 4, -1], [-2, -1, 4, 1, -3, 5, 3], [4, -1, 3, 4, -4, 1, 4], [1, 2, 3, -1, -2, 2, 4]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[-3, 5, 1], [-4, 0, 0], [2, 2, -4], [-4, -3, 2], [2, 1, 5], [0, -3, -1], [0, 2, 4]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 529, 1600, 900 ), ( 49, 9, 1 ), ( 81, 256, 529 ), ( 625, 256, 16 ), ( 16, 225, 64 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %packed = transform.structured.pack %matmul packed_sizes = [2, 0, 4] : (!transform.any_op) -> !transform.any_op
    %reordered = transform.structured.interchange %packed iterator_interchange = [2, 0, 1, 4, 3]
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
