// The window fits once, and the input has an element to spare, which the sum must not take for one of its steps.
func.func @main() {
  %x = arith.constant dense<[1, 10, 100, 1000]> : tensor<4xi32>
  %window = tensor.empty() : tensor<3xi32>
  %zero = arith.constant dense<0> : tensor<1xi32>
  %sums = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i * 2 + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %window : tensor<4xi32>, tensor<3xi32>) outs(%zero : tensor<1xi32>) {
  ^bb0(%value: i32, %unused: i32, %sum: i32):
    %next = arith.addi %sum, %value : i32
    linalg.yield %next : i32
  } -> tensor<1xi32>
  %first = arith.constant 0 : index
  %shown = tensor.extract %sums[%first] : tensor<1xi32>
  // OUT: 111
  vector.print %shown : i32
  return
}
