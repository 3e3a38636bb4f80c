// Rows that are longer than any vector, and no multiple of one, are copied into a window of a wider buffer.
func.func private @copy(%n: index) attributes {no_inline} {
  %c1 = arith.constant 1 : index
  %none = arith.constant -1 : i16
  %source = tensor.generate %n {
  ^bb0(%i: index, %j: index):
    %sum = arith.addi %i, %j : index
    %x = arith.index_cast %sum : index to i16
    tensor.yield %x : i16
  } : tensor<2x?xi16>
  %wide = tensor.splat %none : tensor<2x40xi16>
  %both = tensor.insert_slice %source into %wide[0, 1] [2, %n] [1, 1] : tensor<2x?xi16> into tensor<2x40xi16>
  %after = arith.addi %n, %c1 : index
  %first = tensor.extract %both[%c1, %c1] : tensor<2x40xi16>
  %last = tensor.extract %both[%c1, %n] : tensor<2x40xi16>
  %beyond = tensor.extract %both[%c1, %after] : tensor<2x40xi16>
  vector.print %first : i16
  // OUT: 1
  vector.print %last : i16
  // OUT: 37
  vector.print %beyond : i16
  // OUT: -1
  return
}

func.func @main() {
  %n = arith.constant 37 : index
  call @copy(%n) : (index) -> ()
  return
}
