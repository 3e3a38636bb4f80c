// Has one of each thing that bytecode stores in a way of its own. The files beside it are this module as written by
//   llvm22.mlirbc   mlir-opt-22 sample.mlir --emit-bytecode
//   version1.mlirbc the same with --emit-bytecode-version=1, and version5.mlirbc likewise
//   llvm24.mlirbc   torch-mlir 20261001, with `ir.Module.parse(text).operation.write_bytecode(file)`
module attributes {
  test.maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j, k) -> (k, i, j)>, affine_map<(i, j, k) -> (k, i)>,
    affine_map<(i, j)[n] -> (n, -3, i + j * 5, i mod 3, i floordiv 4, j ceildiv n)>,
    affine_set<(i)[n] : (i - n >= 0, i == 0, n >= 0)>, strided<[?, 1], offset: 4>],
  test.numbers = [true, -3 : i4, 200 : ui8, -70000 : i32, -5 : i128, -5 : i200, 1.5 : f16, -2.5 : f80, 7 : index],
  test.arrays = [array<i1: true, false>, array<i8: -1, 2>, array<f32: 1.5>, array<i64>],
  test.elements = [dense<[true, false, true]> : tensor<3xi1>, dense<true> : tensor<30xi1>, dense<[1, -2]> : tensor<2xi4>,
    dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>, dense<> : tensor<0xf32>,
    sparse<[[0, 1], [2, 0]], [1.0, 2.0]> : tensor<3x2xf32>],
  test.others = [unit, "a\00b", @a::@b, {x = @a}, loc("file":1:2)],
  test.types = [tf32, f8E5M2, f8E4M3B11FNUZ, f4E2M1FN, f8E8M0FNU, none, si7, tuple<i1, bf16>, vector<[4]x2xf32>,
    tensor<*xf64>, tensor<?x2xf32, "encoded">, memref<*xi8, 1>, memref<2x?xf32, strided<[8, 1]>, 3>, (i1) -> ()]
} {
  func.func @main(%x: tensor<?x4xf32>, %n: index) -> tensor<2x4xf32> {
    %weights = arith.constant dense_resource<weights> : tensor<4xf32>
    %rows = tensor.extract_slice %x[%n, 0] [2, 4] [1, 1] : tensor<?x4xf32> to tensor<2x4xf32>
    %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]} ins(%weights : tensor<4xf32>) outs(%rows : tensor<2x4xf32>) {
    ^bb0(%w: f32, %old: f32):
      %product = arith.mulf %w, %old fastmath<nnan> : f32
      linalg.yield %product : f32
    } -> tensor<2x4xf32>
    return %y : tensor<2x4xf32>
  }
  func.func private @uses_a_value_before_its_definition(%a: i32, %i: index) -> (i32, index) {
    cf.br ^first
  ^second(%b: i32):
    %sum = llvm.add %later, %b overflow<nsw> : i32
    %place = affine.linearize_index disjoint [%i, %i] by (2, 3) : index
    return %sum, %place : i32, index
  ^first:
    %later = arith.muli %a, %a : i32
    cf.br ^second(%later : i32)
  }
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x100000000000803F000000400000404000008040"
    }
  }
#-}
