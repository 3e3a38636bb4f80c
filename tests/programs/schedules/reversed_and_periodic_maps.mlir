// Maps that run backwards or wrap around, and `linalg.index`, stay right in a tile and in vectors.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[3, 6, 7, 3, 2, 2, 1]> : tensor<7xi32>
  %b = arith.constant dense<[3, 7, 8]> : tensor<3xi32>
  %empty = tensor.empty() : tensor<7xi32>
  %r = linalg.generic {
    indexing_maps = [affine_map<(i) -> (6 - i)>, affine_map<(i) -> (i mod 3)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]
  } ins(%a, %b : tensor<7xi32>, tensor<3xi32>) outs(%empty : tensor<7xi32>) {
  ^bb0(%x: i32, %y: i32, %unused: i32):
    %i = linalg.index 0 : index
    %position = arith.index_cast %i : index to i32
    %product = arith.muli %x, %y : i32
    %sum = arith.addi %product, %position : i32
    linalg.yield %sum : i32
  } -> tensor<7xi32>
  %r_v = vector.transfer_read %r[%c0], %zero : tensor<7xi32>, vector<7xi32>
  vector.print %r_v : vector<7xi32>
  // OUT: ( 3, 15, 18, 12, 53, 53, 15 )
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %generic = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %generic tile_sizes [2]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.structured.vectorize %tile vector_sizes [2] : !transform.any_op
    transform.yield
  }
}
