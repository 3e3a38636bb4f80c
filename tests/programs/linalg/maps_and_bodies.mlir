// The ops that spell their maps or their body, and the fills.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %zero_f = arith.constant 0.0 : f32
  %a = arith.constant dense<[[5.0, -2.5, 0.0], [4.5, 2.0, 1.5]]> : tensor<2x3xf32>
  %v = arith.constant dense<[0.0, 2.0]> : tensor<2xf32>
  %wide = tensor.empty() : tensor<2x3xf32>
  %tall = tensor.empty() : tensor<3x2xf32>
  %square = tensor.empty() : tensor<2x2xf32>
  %half = arith.constant 0.5 : f32

  %filled = linalg.fill ins(%half : f32) outs(%square : tensor<2x2xf32>) -> tensor<2x2xf32>
  %filled_v = vector.transfer_read %filled[%c0, %c0], %zero_f : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %filled_v : vector<2x2xf32>
  // OUT: ( ( 0.5, 0.5 ), ( 0.5, 0.5 ) )

  %turned = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%tall : tensor<3x2xf32>) permutation = [1, 0]
  %turned_v = vector.transfer_read %turned[%c0, %c0], %zero_f : tensor<3x2xf32>, vector<3x2xf32>
  vector.print %turned_v : vector<3x2xf32>
  // OUT: ( ( 5, 4.5 ), ( -2.5, 2 ), ( 0, 1.5 ) )

  %spread = linalg.broadcast ins(%v : tensor<2xf32>) outs(%wide : tensor<2x3xf32>) dimensions = [1]
  %spread_v = vector.transfer_read %spread[%c0, %c0], %zero_f : tensor<2x3xf32>, vector<2x3xf32>
  vector.print %spread_v : vector<2x3xf32>
  // OUT: ( ( 0, 0, 0 ), ( 2, 2, 2 ) )

  %mapped = linalg.map { arith.subf } ins(%a, %spread : tensor<2x3xf32>, tensor<2x3xf32>) outs(%wide : tensor<2x3xf32>)
  %mapped_v = vector.transfer_read %mapped[%c0, %c0], %zero_f : tensor<2x3xf32>, vector<2x3xf32>
  vector.print %mapped_v : vector<2x3xf32>
  // OUT: ( ( 5, -2.5, 0 ), ( 2.5, 0, -0.5 ) )

  %reduced = linalg.reduce { arith.subf } ins(%a : tensor<2x3xf32>) outs(%v : tensor<2xf32>) dimensions = [1]
  %reduced_v = vector.transfer_read %reduced[%c0], %zero_f : tensor<2xf32>, vector<2xf32>
  vector.print %reduced_v : vector<2xf32>
  // OUT: ( -2.5, -6 )

  %scaled = linalg.elementwise kind=#linalg.elementwise_kind<mul>
    indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]
    ins(%a, %v : tensor<2x3xf32>, tensor<2xf32>) outs(%tall : tensor<3x2xf32>) -> tensor<3x2xf32>
  %scaled_v = vector.transfer_read %scaled[%c0, %c0], %zero_f : tensor<3x2xf32>, vector<3x2xf32>
  vector.print %scaled_v : vector<3x2xf32>
  // OUT: ( ( 0, 9 ), ( -0, 4 ), ( 0, 3 ) )

  %gram = linalg.contract
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
    ins(%a, %mapped : tensor<2x3xf32>, tensor<2x3xf32>) outs(%filled : tensor<2x2xf32>) -> tensor<2x2xf32>
  %gram_v = vector.transfer_read %gram[%c0, %c0], %zero_f : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %gram_v : vector<2x2xf32>
  // OUT: ( ( 31.75, 13 ), ( 18, 11 ) )

  %transposed_product = linalg.matmul
    indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
    ins(%turned, %scaled : tensor<3x2xf32>, tensor<3x2xf32>) outs(%filled : tensor<2x2xf32>) -> tensor<2x2xf32>
  %transposed_product_v = vector.transfer_read %transposed_product[%c0, %c0], %zero_f : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %transposed_product_v : vector<2x2xf32>
  // OUT: ( ( 0.5, 35.5 ), ( 0.5, 53.5 ) )

  %reversed = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, 2 - j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]
  } ins(%a : tensor<2x3xf32>) outs(%wide : tensor<2x3xf32>) {
  ^bb0(%x: f32, %unused: f32):
    %row = linalg.index 0 : index
    %integer = arith.index_cast %row : index to i32
    %float = arith.sitofp %integer : i32 to f32
    %sum = arith.addf %x, %float : f32
    linalg.yield %sum : f32
  } -> tensor<2x3xf32>
  %reversed_v = vector.transfer_read %reversed[%c0, %c0], %zero_f : tensor<2x3xf32>, vector<2x3xf32>
  vector.print %reversed_v : vector<2x3xf32>
  // OUT: ( ( 0, -2.5, 5 ), ( 2.5, 3, 5.5 ) )

  %low = arith.constant -1.0 : f64
  %high = arith.constant 3.0 : f64
  %random = linalg.fill_rng_2d ins(%low, %high, %zero : f64, f64, i32) outs(%wide : tensor<2x3xf32>) -> tensor<2x3xf32>
  %random_v = vector.transfer_read %random[%c0, %c0], %zero_f : tensor<2x3xf32>, vector<2x3xf32>
  vector.print %random_v : vector<2x3xf32>
  // OUT: ( ( 0.310308, 1.33804, 2.36577 ), ( -0.648517, 0.379211, 1.40694 ) )
  return
}
