// RUN: tilery opt %s --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @replaced_named_ops
// CHECK: linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>,
// CHECK: linalg.mul ins(%arg1, %arg2 :
// CHECK: linalg.map { math.exp }
func.func @replaced_named_ops(%a: memref<2x3xf32>, %c: memref<2x2xf32>, %s: f32) {
  linalg.matmul_transpose_b ins(%a, %a : memref<2x3xf32>, memref<2x3xf32>) outs(%c : memref<2x2xf32>)
  linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%c, %s : memref<2x2xf32>, f32) outs(%c : memref<2x2xf32>)
  linalg.map ins(%c : memref<2x2xf32>) outs(%c : memref<2x2xf32>) (%x: f32) {
    %y = math.exp %x : f32
    linalg.yield %y : f32
  }
  return
}
