// RUN: tilery opt %s --expand-strided-metadata | FileCheck %s

// CHECK-LABEL: func @dropped_dimension_still_moves_the_offset
// CHECK: %[[BUFFER:[^,]+]], {{.*}} = memref.extract_strided_metadata
// CHECK: memref.reinterpret_cast %[[BUFFER]] to offset: [35], sizes: [4], strides: [2]
func.func @dropped_dimension_still_moves_the_offset(%m: memref<8x16xf32>) -> memref<4xf32, strided<[2], offset: 35>> {
  %row = memref.subview %m[2, 3] [1, 4] [1, 2] : memref<8x16xf32> to memref<4xf32, strided<[2], offset: 35>>
  return %row : memref<4xf32, strided<[2], offset: 35>>
}

// CHECK-LABEL: func @two_dynamic_sizes_come_from_the_output_shape
// CHECK: sizes: [%arg1, %arg2], strides: [%arg2, 1]
func.func @two_dynamic_sizes_come_from_the_output_shape(%m: memref<?xf32>, %a: index, %b: index) -> memref<?x?xf32> {
  %split = memref.expand_shape %m [[0, 1]] output_shape [%a, %b] : memref<?xf32> into memref<?x?xf32>
  return %split : memref<?x?xf32>
}

// CHECK-LABEL: func @an_allocation_knows_its_strides
// CHECK-NOT: memref.extract_strided_metadata
// CHECK: return %arg0
func.func @an_allocation_knows_its_strides(%n: index) -> index {
  %m = memref.alloc(%n) : memref<3x?xf32>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<3x?xf32> -> memref<f32>, index, index, index, index, index
  return %strides#0 : index
}

// CHECK-LABEL: func @blocks_that_come_out_alike_are_shared
// CHECK: cf.br ^[[SHARED:.*]](%arg2 : f32)
// CHECK: cf.br ^[[SHARED]](%arg3 : f32)
// CHECK: memref.store
// CHECK-NOT: memref.store
func.func @blocks_that_come_out_alike_are_shared(%c: i1, %m: memref<f32>, %a: f32, %b: f32) {
  cf.cond_br %c, ^left, ^right
^left:
  memref.store %a, %m[] : memref<f32>
  return
^right:
  memref.store %b, %m[] : memref<f32>
  return
}
