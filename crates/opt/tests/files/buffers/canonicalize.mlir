// RUN: tilery opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @constants_move_into_the_type
// CHECK-NEXT: tensor.extract_slice %arg0[2] [2] [1] : tensor<8xf32> to tensor<2xf32>
// CHECK-NEXT: tensor.cast
func.func @constants_move_into_the_type(%t: tensor<8xf32>) -> tensor<?xf32> {
  %c2 = arith.constant 2 : index
  %open = tensor.cast %t : tensor<8xf32> to tensor<?xf32>
  %part = tensor.extract_slice %open[%c2] [%c2] [1] : tensor<?xf32> to tensor<?xf32>
  return %part : tensor<?xf32>
}

// CHECK-LABEL: func @an_offset_out_of_bounds_stays_a_value
// CHECK: tensor.extract_slice %arg0[%c9]
func.func @an_offset_out_of_bounds_stays_a_value(%t: tensor<8xf32>) -> tensor<2xf32> {
  %c9 = arith.constant 9 : index
  %part = tensor.extract_slice %t[%c9] [2] [1] : tensor<8xf32> to tensor<2xf32>
  return %part : tensor<2xf32>
}

// CHECK-LABEL: func @two_reshapes_become_one
// CHECK-NEXT: tensor.collapse_shape %arg0 {{.*}} tensor<2x3x?xf32> into tensor<6x?xf32>
// CHECK-NEXT: return
func.func @two_reshapes_become_one(%t: tensor<2x3x?xf32>, %n: index) -> tensor<6x?xf32> {
  %flat = tensor.collapse_shape %t [[0, 1, 2]] : tensor<2x3x?xf32> into tensor<?xf32>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [6, %n] : tensor<?xf32> into tensor<6x?xf32>
  return %rows : tensor<6x?xf32>
}

// CHECK-LABEL: func @two_dynamic_sizes_may_be_split_anew
// CHECK: tensor.expand_shape
func.func @two_dynamic_sizes_may_be_split_anew(%t: tensor<?x?xf32>, %a: index, %b: index) -> tensor<?x?xf32> {
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [%a, %b] : tensor<?xf32> into tensor<?x?xf32>
  return %rows : tensor<?x?xf32>
}

// CHECK-LABEL: func @a_buffer_that_is_never_read_goes
// CHECK-NEXT: return
func.func @a_buffer_that_is_never_read_goes(%v: f32) {
  %buffer = memref.alloc() : memref<f32>
  memref.store %v, %buffer[] : memref<f32>
  memref.dealloc %buffer : memref<f32>
  return
}
