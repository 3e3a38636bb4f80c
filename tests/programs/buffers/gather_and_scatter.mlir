// Rows are picked by a tensor of coordinates, and put back elsewhere.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %from = arith.constant dense<[[2], [0]]> : tensor<2x1xi32>
  %to = arith.constant dense<[[1], [2]]> : tensor<2x1xi32>
  %rows = tensor.gather %t[%from] gather_dims([0]) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
  %result = tensor.scatter %rows into %t[%to] scatter_dims([0]) unique : (tensor<2x2xi32>, tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<3x2xi32>
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    %x = tensor.extract %result[%i, %c1] : tensor<3x2xi32>
    vector.print %x : i32
  }
  // OUT: 2
  // OUT: 6
  // OUT: 2
  return
}
