// The first index is `i floordiv 2` in disguise. The second is no such formula, and stays a gather.
func.func private @resize(%row: tensor<10xi32>) attributes {no_inline} {
  %empty = tensor.empty() : tensor<19xi32>
  %resized = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<19xi32>) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %int = arith.index_cast %i : index to i64
    %real = arith.sitofp %int : i64 to f32
    %half = arith.constant 0.5 : f32
    %third = arith.constant 0.34 : f32
    %real_a = arith.mulf %real, %half : f32
    %real_b = arith.mulf %real, %third : f32
    %int_a = arith.fptosi %real_a : f32 to i64
    %int_b = arith.fptosi %real_b : f32 to i64
    %at_a = arith.index_cast %int_a : i64 to index
    %at_b = arith.index_cast %int_b : i64 to index
    %a = tensor.extract %row[%at_a] : tensor<10xi32>
    %b = tensor.extract %row[%at_b] : tensor<10xi32>
    %ten = arith.constant 10 : i32
    %tens = arith.muli %a, %ten : i32
    %digits = arith.addi %tens, %b : i32
    linalg.yield %digits : i32
  } -> tensor<19xi32>
  %c0 = arith.constant 0 : index
  %padding = arith.constant 0 : i32
  %all = vector.transfer_read %resized[%c0], %padding : tensor<19xi32>, vector<19xi32>
  vector.print %all : vector<19xi32>
  return
}

func.func @main() {
  %row = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]> : tensor<10xi32>
  // OUT: ( 0, 0, 10, 11, 21, 21, 32, 32, 42, 43, 53, 53, 64, 64, 74, 75, 85, 85, 96 )
  func.call @resize(%row) : (tensor<10xi32>) -> ()
  return
}
