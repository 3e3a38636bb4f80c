// RUN: tilery opt %s | FileCheck %s

// CHECK-LABEL: func @vectors
// CHECK: vector.broadcast %arg0 : f32 to vector<4xf32>
// CHECK: %[[I:.*]] = arith.index_cast %arg1
// CHECK: vector.insert %arg0, %arg3 [%[[I]]]
// CHECK: vector.extract %arg2[1] : vector<4xf32> from vector<2x4xf32>
// CHECK: arith.maximumf
func.func @vectors(%x: f32, %i: i32, %m: vector<2x4xf32>, %v: vector<4xf32>) {
  %0 = vector.splat %x : vector<4xf32>
  %1 = vector.insertelement %x, %v[%i : i32] : vector<4xf32>
  %2 = vector.extract %m[1] : vector<2x4xf32>
  %3 = arith.maxf %1, %2 : vector<4xf32>
  return
}

// CHECK-LABEL: func @buffers
// CHECK: bufferization.to_buffer %arg0 : tensor<?xf32> to memref<?xf32>
// CHECK: bufferization.to_tensor %{{.*}} : memref<?xf32> to tensor<?xf32>
// CHECK: %[[ROWS:.*]] = affine.apply
// CHECK: output_shape [%[[ROWS]], 4]
// CHECK: tensor.empty(%arg1)
func.func @buffers(%t: tensor<?xf32>, %n: index) {
  %0 = bufferization.to_memref %t : memref<?xf32>
  %1 = bufferization.to_tensor %0 : memref<?xf32>
  %2 = tensor.expand_shape %t [[0, 1]] : tensor<?xf32> into tensor<?x4xf32>
  %3 = linalg.init_tensor [%n, 4] : tensor<?x4xf32>
  return
}

// CHECK-LABEL: func @structured
// CHECK: linalg.matmul indexing_maps = [{{.*}}] ins(%arg0, %arg0
// CHECK: linalg.max ins(
func.func @structured(%a: tensor<2x3xf32>, %c: tensor<2x2xf32>) {
  %0 = linalg.matmul_transpose_b ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.elemwise_binary {fun = #linalg.binary_fn<max_signed>}
      ins(%0, %c : tensor<2x2xf32>, tensor<2x2xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
