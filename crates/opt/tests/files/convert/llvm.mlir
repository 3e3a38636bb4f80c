// RUN: tilery opt %s --convert-vector-to-llvm | FileCheck %s --check-prefix=VECTOR
// RUN: tilery opt %s --convert-to-llvm | FileCheck %s
// RUN: tilery opt %s --convert-func-to-llvm --convert-cf-to-llvm --finalize-memref-to-llvm --convert-vector-to-llvm \
// RUN:   --convert-arith-to-llvm --convert-ub-to-llvm --reconcile-unrealized-casts | FileCheck %s

// VECTOR-LABEL: func.func @splat_is_one_shuffle_for_all_rows
// VECTOR: llvm.insertelement
// VECTOR: %[[ROW:.+]] = llvm.shufflevector
// VECTOR-NOT: llvm.shufflevector
// VECTOR-COUNT-2: llvm.insertvalue %[[ROW]]
// VECTOR: builtin.unrealized_conversion_cast {{.*}} : !llvm.array<2 x vector<4xf32>> to vector<2x4xf32>
func.func @splat_is_one_shuffle_for_all_rows(%x: f32) -> vector<2x4xf32> {
  %0 = vector.broadcast %x : f32 to vector<2x4xf32>
  return %0 : vector<2x4xf32>
}

// CHECK-LABEL: llvm.func @mask_compares_in_64_bits
// CHECK: llvm.icmp "sgt" {{.*}} : vector<8xi64>
// CHECK-NOT: unrealized_conversion_cast
func.func @mask_compares_in_64_bits(%n: index) -> vector<8xi1> {
  %0 = vector.create_mask %n : vector<8xi1>
  return %0 : vector<8xi1>
}

// CHECK-LABEL: llvm.func @scalable_transfer_is_masked
// CHECK: llvm.intr.stepvector
// CHECK: llvm.intr.masked.load {{.*}} -> vector<[4]xf32>
func.func @scalable_transfer_is_masked(%m: memref<?xf32>, %i: index, %pad: f32) -> vector<[4]xf32> {
  %0 = vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<[4]xf32>
  return %0 : vector<[4]xf32>
}

// CHECK-LABEL: llvm.func @mask_in_memory_has_a_byte_for_each_lane
// CHECK: llvm.zext {{.*}} : vector<8xi1> to vector<8xi8>
// CHECK: llvm.store {{.*}} : vector<8xi8>, !llvm.ptr
func.func @mask_in_memory_has_a_byte_for_each_lane(%m: memref<8xi1>, %i: index, %v: vector<8xi1>) {
  vector.store %v, %m[%i] : memref<8xi1>, vector<8xi1>
  return
}

// CHECK-LABEL: llvm.func @wrapped(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64, %{{.*}}: i64)
// CHECK: llvm.func @_mlir_ciface_wrapped(%[[OUT:.+]]: !llvm.ptr, %{{.*}}: !llvm.ptr) attributes
// CHECK: %[[RESULT:.+]] = llvm.call @wrapped
// CHECK: llvm.store %[[RESULT]], %[[OUT]]
func.func @wrapped(%m: memref<?xf32>) -> memref<?xf32> attributes {llvm.emit_c_interface} {
  return %m : memref<?xf32>
}

// CHECK-LABEL: func.func @tensors_stay
// CHECK: arith.addf {{.*}} : tensor<4xf32>
func.func @tensors_stay(%t: tensor<4xf32>) -> tensor<4xf32> {
  %0 = arith.addf %t, %t : tensor<4xf32>
  return %0 : tensor<4xf32>
}
