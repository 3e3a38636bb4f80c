// PyTorch sums a product of i32 in i64 and keeps the low half, which a sum in i32 gives too.
func.func private @multiply(%a: tensor<2x2xi32>) attributes {no_inline} {
  %start = arith.constant dense<4294967297> : tensor<2x2xi64>
  %wide = linalg.matmul ins(%a, %a : tensor<2x2xi32>, tensor<2x2xi32>) outs(%start : tensor<2x2xi64>) -> tensor<2x2xi64>
  %low = arith.trunci %wide : tensor<2x2xi64> to tensor<2x2xi32>
  %c0 = arith.constant 0 : index
  %padding = arith.constant 0 : i32
  %all = vector.transfer_read %low[%c0, %c0], %padding : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %all : vector<2x2xi32>
  return
}

func.func @main() {
  %a = arith.constant dense<[[65537, -1], [2, 3]]> : tensor<2x2xi32>
  // OUT: ( ( 131072, -65539 ), ( 131081, 8 ) )
  func.call @multiply(%a) : (tensor<2x2xi32>) -> ()
  return
}
