// The size of a choice between two tensors is that of the one chosen.
func.func private @size(%first: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %chosen = arith.select %first, %a, %b : tensor<?xf32>
  %size = tensor.dim %chosen, %c0 : tensor<?xf32>
  vector.print %size : index
  return
}

func.func @main() {
  %false = arith.constant false
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %a = tensor.empty(%c2) : tensor<?xf32>
  %b = tensor.empty(%c5) : tensor<?xf32>
  call @size(%false, %a, %b) : (i1, tensor<?xf32>, tensor<?xf32>) -> ()
  // OUT: 5
  return
}
