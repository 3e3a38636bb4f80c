// RUN: tilery opt %s --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map" | FileCheck %s

// CHECK-LABEL: func @a_tile_is_updated_where_it_lies
// CHECK-NOT: memref.alloc
// CHECK: scf.for {{.*}} step %{{[a-z0-9]+}} {
// CHECK: %[[TILE:.*]] = memref.subview %arg0
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[TILE]]
// CHECK-NOT: memref.copy
// CHECK: return %arg0
func.func @a_tile_is_updated_where_it_lies(%t: tensor<8xf32>, %v: f32, %from: index, %to: index, %by: index) -> tensor<8xf32> {
  %r = scf.for %i = %from to %to step %by iter_args(%it = %t) -> tensor<8xf32> {
    %tile = tensor.extract_slice %it[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
    %full = linalg.fill ins(%v : f32) outs(%tile : tensor<2xf32>) -> tensor<2xf32>
    %next = tensor.insert_slice %full into %it[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @a_later_read_forces_a_copy
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[NEW]]
// CHECK-NEXT: memref.store %arg1, %[[NEW]]
// CHECK-NEXT: memref.load %arg0
func.func @a_later_read_forces_a_copy(%t: tensor<8xf32>, %v: f32, %i: index) -> (tensor<8xf32>, f32) {
  %new = tensor.insert %v into %t[%i] : tensor<8xf32>
  %old = tensor.extract %t[%i] : tensor<8xf32>
  return %new, %old : tensor<8xf32>, f32
}

// CHECK-LABEL: func @an_unread_destination_is_not_copied
// CHECK: memref.alloc
// CHECK-NOT: memref.copy
// CHECK: return
func.func @an_unread_destination_is_not_copied(%t: tensor<8xf32>, %v: f32) -> (tensor<8xf32>, tensor<8xf32>) {
  %full = linalg.fill ins(%v : f32) outs(%t : tensor<8xf32>) -> tensor<8xf32>
  return %full, %t : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @the_other_branch_does_not_count
// CHECK-NOT: memref.alloc
// CHECK: return %arg0
func.func @the_other_branch_does_not_count(%t: tensor<8xf32>, %v: f32, %i: index, %c: i1) -> tensor<8xf32> {
  %r = scf.if %c -> tensor<8xf32> {
    %new = tensor.insert %v into %t[%i] : tensor<8xf32>
    scf.yield %new : tensor<8xf32>
  } else {
    scf.yield %t : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @a_swap_copies_nothing
// CHECK-NOT: memref.alloc
// CHECK: iter_args(%[[X:.*]] = %arg0, %[[Y:.*]] = %arg1)
// CHECK-NOT: memref.alloc
// CHECK: scf.yield %[[Y]], %[[X]]
func.func @a_swap_copies_nothing(%a: tensor<4xf32>, %b: tensor<4xf32>, %v: f32, %n: index) -> tensor<4xf32> {
  %r:2 = scf.for %i = %n to %n step %n iter_args(%x = %a, %y = %b) -> (tensor<4xf32>, tensor<4xf32>) {
    %new = tensor.insert %v into %x[%i] : tensor<4xf32>
    scf.yield %y, %new : tensor<4xf32>, tensor<4xf32>
  }
  return %r#0 : tensor<4xf32>
}

// CHECK-LABEL: func @a_constant_from_a_call_is_not_written
// CHECK: %[[TABLE:.*]] = call @table
// CHECK: memref.copy %[[TABLE]]
func.func @a_constant_from_a_call_is_not_written(%v: f32, %i: index) -> tensor<2xf32> {
  %t = call @table() : () -> tensor<2xf32>
  %new = tensor.insert %v into %t[%i] : tensor<2xf32>
  return %new : tensor<2xf32>
}

func.func private @table() -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %t : tensor<2xf32>
}

// CHECK-LABEL: func @a_buffer_is_not_freed_under_its_tensor
// CHECK-NOT: memref.dealloc
// CHECK: return
func.func @a_buffer_is_not_freed_under_its_tensor() -> tensor<2xf32> {
  %buffer = memref.alloc() : memref<2xf32>
  %t = bufferization.to_tensor %buffer restrict writable : memref<2xf32> to tensor<2xf32>
  memref.dealloc %buffer : memref<2xf32>
  return %t : tensor<2xf32>
}

// CHECK-LABEL: func @a_result_is_not_left_on_the_stack
// CHECK: %[[HEAP:.*]] = memref.alloc()
// CHECK: return %[[HEAP]]
func.func @a_result_is_not_left_on_the_stack() -> tensor<2xf32> {
  %buffer = memref.alloca() : memref<2xf32>
  %t = bufferization.to_tensor %buffer restrict writable : memref<2xf32> to tensor<2xf32>
  return %t : tensor<2xf32>
}
