// A long row is multiplied by its divisor's reciprocal, which must not overflow or underflow on the way.
func.func private @divide(%x: f32, %by: f32) attributes {no_inline} {
  %c100 = arith.constant 100 : index
  %zeros = arith.constant dense<0.0> : tensor<128xf32>
  %row = tensor.insert %x into %zeros[%c100] : tensor<128xf32>
  %divisors = tensor.splat %by : tensor<128xf32>
  %quotients = linalg.div ins(%row, %divisors : tensor<128xf32>, tensor<128xf32>) outs(%zeros : tensor<128xf32>) -> tensor<128xf32>
  %two = vector.transfer_read %quotients[%c100], %x : tensor<128xf32>, vector<2xf32>
  vector.print %two : vector<2xf32>
  return
}

func.func @main() {
  %zero = arith.constant 0.0 : f32
  %tiny = arith.constant 0x00000004 : f32
  %thrice_tiny = arith.constant 0x0000000C : f32
  %huge = arith.constant -3.0e38 : f32
  %half_huge = arith.constant 1.5e38 : f32
  %infinity = arith.constant 0x7F800000 : f32
  // OUT: ( 3, 0 )
  func.call @divide(%thrice_tiny, %tiny) : (f32, f32) -> ()
  // OUT: ( -0.5, -0 )
  func.call @divide(%half_huge, %huge) : (f32, f32) -> ()
  // OUT: ( inf, nan )
  func.call @divide(%tiny, %zero) : (f32, f32) -> ()
  // OUT: ( nan, 0 )
  func.call @divide(%infinity, %infinity) : (f32, f32) -> ()
  return
}
