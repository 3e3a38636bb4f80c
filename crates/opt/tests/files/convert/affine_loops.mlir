// RUN: tilery opt %s --convert-linalg-to-affine-loops --check-semantics | FileCheck %s

// CHECK-LABEL: func @window_of_dynamic_size
// CHECK: affine.for %[[I:.+]] = 0 to %
// CHECK: affine.for %[[K:.+]] = 0 to 1
// CHECK: affine.load %{{.*}}[%[[I]] + %[[K]]]
// CHECK: affine.store %{{.*}}[%[[I]]]
func.func @window_of_dynamic_size(%x: memref<?xf32>, %w: memref<1xf32>, %y: memref<?xf32>) {
  linalg.conv_1d ins(%x, %w : memref<?xf32>, memref<1xf32>) outs(%y : memref<?xf32>)
  return
}
