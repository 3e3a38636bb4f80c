// Tiles are padded to their static bound, vectorized without masks, and bufferized.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[0, -3, -2, -3, -1, 2, -2], [-2, 0, 0, 2, 0, -1, -3], [-3, 0, -1, 2, 3, -4, -4], [2, 2, -1, 4, 0, 3, -4], [-2, 0, 5, 2, -4, -1, 2]]> : tensor<5x7xi32>
  %b = arith.constant dense<[[5, 5, 2], [-1, 5, -1], [-2, -3, 3], [2, 1, 0], [-3, 2, -1], [2, -2, 0], [2, 3, 3]]> : tensor<7x3xi32>
  %one = arith.constant 1 : i32
  %empty = tensor.empty() : tensor<5x3xi32>
  %start = linalg.fill ins(%one : i32) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %product = linalg.matmul ins(%a, %b : tensor<5x7xi32>, tensor<7x3xi32>) outs(%start : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r = linalg.mul ins(%product, %product : tensor<5x3xi32>, tensor<5x3xi32>) outs(%empty : tensor<5x3xi32>) -> tensor<5x3xi32>
  %r_v = vector.transfer_read %r[%c0, %c0], %zero : tensor<5x3xi32>, vector<5x3xi32>
  vector.print %r_v : vector<5x3xi32>
  // OUT: ( ( 25, 529, 49 ), ( 169, 196, 144 ), ( 1089, 49, 529 ), ( 289, 100, 144 ), ( 1, 484, 484 ) )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.tile_using_for %matmul tile_sizes [2, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %padded, %pads, %copies = transform.structured.pad %tile {padding_dimensions = [0, 1, 2]}
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %main = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %vectorized = transform.structured.vectorize_children_and_apply_patterns %main {vectorize_padding}
      : (!transform.any_op) -> !transform.any_op
    %buffers = transform.bufferization.one_shot_bufferize %vectorized : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %buffers {
      transform.apply_patterns.vector.lower_contraction
      transform.apply_patterns.vector.lower_broadcast
      transform.apply_patterns.vector.lower_transpose
      transform.apply_patterns.vector.transfer_to_scf full_unroll = true
    } : !transform.any_op
    transform.yield
  }
}
