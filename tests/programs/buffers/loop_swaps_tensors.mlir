// A yield is a parallel move: tensors change places, one fills two slots, and no trip at all leaves the inits.
func.func private @rotate(%trips: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = arith.constant dense<1> : tensor<1xi32>
  %r:3 = scf.for %i = %c0 to %trips step %c1 iter_args(%a = %first, %b = %first, %c = %first) -> (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) {
    %x = tensor.extract %a[%c0] : tensor<1xi32>
    %y = tensor.extract %b[%c0] : tensor<1xi32>
    %sum = arith.addi %x, %y : i32
    %next = tensor.insert %sum into %a[%c0] : tensor<1xi32>
    scf.yield %b, %next, %b : tensor<1xi32>, tensor<1xi32>, tensor<1xi32>
  }
  %newest = tensor.extract %r#1[%c0] : tensor<1xi32>
  %older = tensor.extract %r#2[%c0] : tensor<1xi32>
  vector.print %newest : i32
  vector.print %older : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  call @rotate(%c0) : (index) -> ()
  // OUT: 1
  // OUT: 1
  call @rotate(%c5) : (index) -> ()
  // OUT: 13
  // OUT: 8
  return
}
