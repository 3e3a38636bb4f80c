// A row that is all minus infinity gives zeros, and one with a NaN among those does not.
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func private @weights(%scores: tensor<3x3xf32>) -> tensor<3x3xf32> attributes {no_inline} {
  %lowest = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0.0 : f32
  %starts = arith.constant dense<0xFF800000> : tensor<3xf32>
  %yes = arith.constant dense<true> : tensor<3xi1>
  %maxima = linalg.reduce { arith.maximumf } ins(%scores : tensor<3x3xf32>) outs(%starts : tensor<3xf32>) dimensions = [1]
  %masked = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%scores : tensor<3x3xf32>) outs(%yes : tensor<3xi1>) {
  ^bb0(%x: f32, %so_far: i1):
    %is_lowest = arith.cmpf oeq, %x, %lowest : f32
    %still = arith.andi %is_lowest, %so_far : i1
    linalg.yield %still : i1
  } -> tensor<3xi1>
  %weights = linalg.generic {indexing_maps = [#row, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%maxima, %masked : tensor<3xf32>, tensor<3xi1>) outs(%scores : tensor<3x3xf32>) {
  ^bb0(%maximum: f32, %is_masked: i1, %x: f32):
    %shifted = arith.subf %x, %maximum : f32
    %power = math.exp %shifted : f32
    %weight = arith.select %is_masked, %zero, %power : f32
    linalg.yield %weight : f32
  } -> tensor<3x3xf32>
  return %weights : tensor<3x3xf32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %scores = arith.constant dense<[[0xFF800000, 0xFF800000, 0xFF800000], [0xFF800000, 2.0, 2.0], [0xFF800000, 0x7FC00000, 0xFF800000]]> : tensor<3x3xf32>
  %weights = call @weights(%scores) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %all = vector.transfer_read %weights[%c0, %c0], %zero : tensor<3x3xf32>, vector<3x3xf32>
  // OUT: ( ( 0, 0, 0 ), ( 0, 1, 1 ), ( nan, nan, nan ) )
  vector.print %all : vector<3x3xf32>
  return
}
