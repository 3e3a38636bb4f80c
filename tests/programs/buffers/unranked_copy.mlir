// A recursive function returns its unranked argument, which takes a copy of a rank that only the run knows.
func.func private @pass(%t: tensor<*xi32>, %depth: index) -> tensor<*xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %is_last = arith.cmpi eq, %depth, %c0 : index
  %result = scf.if %is_last -> tensor<*xi32> {
    scf.yield %t : tensor<*xi32>
  } else {
    %less = arith.subi %depth, %c1 : index
    %deeper = func.call @pass(%t, %less) : (tensor<*xi32>, index) -> tensor<*xi32>
    scf.yield %deeper : tensor<*xi32>
  }
  return %result : tensor<*xi32>
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %any = tensor.cast %t : tensor<2x3xi32> to tensor<*xi32>
  %same = call @pass(%any, %c2) : (tensor<*xi32>, index) -> tensor<*xi32>
  %known = tensor.cast %same : tensor<*xi32> to tensor<?x3xi32>
  %x = tensor.extract %known[%c1, %c2] : tensor<?x3xi32>
  vector.print %x : i32
  // OUT: 6
  return
}
