// The extremes of both kinds of byte, which the processor's instruction takes one of each.
func.func private @multiply(%a: tensor<2x4xi8>, %b: tensor<4x2xi8>, %p: i32, %q: i32) attributes {no_inline} {
  %start = arith.constant dense<1> : tensor<2x2xi32>
  %product = linalg.quantized_matmul ins(%a, %b, %p, %q : tensor<2x4xi8>, tensor<4x2xi8>, i32, i32)
      outs(%start : tensor<2x2xi32>) -> tensor<2x2xi32>
  %c0 = arith.constant 0 : index
  %all = vector.transfer_read %product[%c0, %c0], %p : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %all : vector<2x2xi32>
  return
}

func.func @main() {
  %a = arith.constant dense<[[-128, -128, -128, -128], [127, 1, 0, -1]]> : tensor<2x4xi8>
  %b = arith.constant dense<[[-128, 127], [-128, 2], [-128, 3], [-128, 4]]> : tensor<4x2xi8>
  %zero = arith.constant 0 : i32
  // OUT: ( ( 65537, -17407 ), ( -16255, 16128 ) )
  func.call @multiply(%a, %b, %zero, %zero) : (tensor<2x4xi8>, tensor<4x2xi8>, i32, i32) -> ()
  %p = arith.constant 2 : i32
  %q = arith.constant -1 : i32
  // OUT: ( ( 66041, -18199 ), ( -15112, 15975 ) )
  func.call @multiply(%a, %b, %p, %q) : (tensor<2x4xi8>, tensor<4x2xi8>, i32, i32) -> ()
  %unsigned = arith.constant dense<[0x01020304, 0xFF0000FF]> : vector<2xi32>
  %signed = arith.constant dense<[0x01010101, 0x8000007F]> : vector<2xi32>
  %sum = arith.constant dense<5> : vector<2xi32>
  %dots = rt.dot_bytes %unsigned, %signed, %sum : vector<2xi32>
  // OUT: ( 15, -250 )
  vector.print %dots : vector<2xi32>
  return
}
