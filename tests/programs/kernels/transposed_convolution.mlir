// The zeros between the image's elements are not multiplied one by one, but zero times infinity is still NaN.
func.func private @upsampled(%x: tensor<1x64xf32>, %w: tensor<3xf32>) -> tensor<1x129xf32> attributes {no_inline} {
  %start = arith.constant dense<-0.0> : tensor<1x129xf32>
  %empty = tensor.empty() : tensor<1x131xf32>
  %zero = arith.constant 0.0 : f32
  %filled = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x131xf32>) -> tensor<1x131xf32>
  %spread = tensor.insert_slice %x into %filled[0, 2] [1, 64] [1, 2] : tensor<1x64xf32> into tensor<1x131xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(n, i, k) -> (n, i + k)>, affine_map<(n, i, k) -> (k)>, affine_map<(n, i, k) -> (n, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%spread, %w : tensor<1x131xf32>, tensor<3xf32>) outs(%start : tensor<1x129xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x129xf32>
  return %y : tensor<1x129xf32>
}

func.func private @show(%x: tensor<1x64xf32>, %w: tensor<3xf32>) {
  %c0 = arith.constant 0 : index
  %c124 = arith.constant 124 : index
  %zero = arith.constant 0.0 : f32
  %y = call @upsampled(%x, %w) : (tensor<1x64xf32>, tensor<3xf32>) -> tensor<1x129xf32>
  %end = vector.transfer_read %y[%c0, %c124], %zero : tensor<1x129xf32>, vector<5xf32>
  vector.print %end : vector<5xf32>
  return
}

func.func @main() {
  %twos = arith.constant dense<2.0> : tensor<1x64xf32>
  %nothing = arith.constant dense<-0.0> : tensor<1x64xf32>
  %plain = arith.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf32>
  %infinite = arith.constant dense<[1.0, 0x7F800000, 100.0]> : tensor<3xf32>
  // OUT: ( 202, 20, 202, 20, 2 )
  call @show(%twos, %plain) : (tensor<1x64xf32>, tensor<3xf32>) -> ()
  // OUT: ( nan, inf, nan, inf, nan )
  call @show(%twos, %infinite) : (tensor<1x64xf32>, tensor<3xf32>) -> ()
  // OUT: ( 0, 0, 0, 0, 0 )
  call @show(%nothing, %plain) : (tensor<1x64xf32>, tensor<3xf32>) -> ()
  return
}
