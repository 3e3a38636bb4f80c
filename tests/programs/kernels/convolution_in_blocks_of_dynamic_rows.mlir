// A product whose operand is made block by block, where the number of rows is only known at run time.
func.func private @convolve(%x: tensor<2x2x?xi32>, %w: tensor<24x2x?x2xi32>, %n: index) -> tensor<24x?xi32>
    attributes {no_inline} {
  %one = arith.constant 1 : i32
  %empty = tensor.empty(%n) : tensor<24x?xi32>
  %ones = linalg.fill ins(%one : i32) outs(%empty : tensor<24x?xi32>) -> tensor<24x?xi32>
  %y = linalg.generic {
    indexing_maps = [
      affine_map<(c, i, f, k, l) -> (c, i * 3 + k, l * 2)>,
      affine_map<(c, i, f, k, l) -> (f, c, k, l)>,
      affine_map<(c, i, f, k, l) -> (f, i)>
    ],
    iterator_types = ["reduction", "parallel", "parallel", "reduction", "reduction"]
  } ins(%x, %w : tensor<2x2x?xi32>, tensor<24x2x?x2xi32>) outs(%ones : tensor<24x?xi32>) {
  ^bb0(%a: i32, %b: i32, %sum: i32):
    %term = arith.muli %a, %b : i32
    %new = arith.addi %sum, %term : i32
    linalg.yield %new : i32
  } -> tensor<24x?xi32>
  return %y : tensor<24x?xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c23 = arith.constant 23 : index
  %x = arith.constant dense<3> : tensor<2x2x5xi32>
  %w = arith.constant dense<5> : tensor<24x2x2x2xi32>
  %any_x = tensor.cast %x : tensor<2x2x5xi32> to tensor<2x2x?xi32>
  %any_w = tensor.cast %w : tensor<24x2x2x2xi32> to tensor<24x2x?x2xi32>
  %y = call @convolve(%any_x, %any_w, %c1) : (tensor<2x2x?xi32>, tensor<24x2x?x2xi32>, index) -> tensor<24x?xi32>
  %last = tensor.extract %y[%c23, %c0] : tensor<24x?xi32>
  vector.print %last : i32
  // OUT: 121
  return
}
