// Slices, reshapes and casts keep the order of the elements, also where a slice is not contiguous.
func.func private @views(%t: tensor<?x4xi32>, %one: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %corners = tensor.extract_slice %t[0, %one] [2, 2] [2, 2] : tensor<?x4xi32> to tensor<2x2xi32>
  %row = tensor.collapse_shape %corners [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %last = tensor.extract %row[%c3] : tensor<4xi32>
  vector.print %last : i32
  // OUT: 11
  %split = tensor.expand_shape %t [[0], [1, 2]] output_shape [%c3, 2, 2] : tensor<?x4xi32> into tensor<?x2x2xi32>
  %inner = tensor.extract %split[%one, %one, %c0] : tensor<?x2x2xi32>
  vector.print %inner : i32
  // OUT: 6
  %c6 = arith.constant 6 : index
  %shape = tensor.from_elements %c6, %c2 : tensor<2xindex>
  %pairs = tensor.reshape %t(%shape) : (tensor<?x4xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  %seventh = tensor.extract %pairs[%c3, %one] : tensor<?x?xi32>
  vector.print %seventh : i32
  // OUT: 7
  %column = tensor.extract_slice %t[0, 3] [2, 1] [1, 1] : tensor<?x4xi32> to tensor<2xi32>
  %moved = tensor.insert_slice %column into %t[%one, 2] [1, 2] [1, 1] : tensor<2xi32> into tensor<?x4xi32>
  %new = tensor.extract %moved[%one, %c2] : tensor<?x4xi32>
  %old = tensor.extract %t[%one, %c2] : tensor<?x4xi32>
  vector.print %new : i32
  // OUT: 3
  vector.print %old : i32
  // OUT: 6
  %floats = tensor.bitcast %column : tensor<2xi32> to tensor<2xf32>
  %float = tensor.extract %floats[%one] : tensor<2xf32>
  %bits = arith.bitcast %float : f32 to i32
  vector.print %bits : i32
  // OUT: 7
  return
}

func.func private @rank(%t: tensor<*xi32>) attributes {no_inline} {
  %rank = tensor.rank %t : tensor<*xi32>
  vector.print %rank : index
  return
}

func.func @main() {
  %one = arith.constant 1 : index
  %t = arith.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : tensor<3x4xi32>
  %open = tensor.cast %t : tensor<3x4xi32> to tensor<?x4xi32>
  call @views(%open, %one) : (tensor<?x4xi32>, index) -> ()
  %unranked = tensor.cast %t : tensor<3x4xi32> to tensor<*xi32>
  call @rank(%unranked) : (tensor<*xi32>) -> ()
  // OUT: 2
  return
}
