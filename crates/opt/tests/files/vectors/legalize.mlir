// RUN: tilery opt %s --lower-vector-to-1d --legalize-vectors=lanes=4 | FileCheck %s

// CHECK-LABEL: func @splat_is_made_once_and_the_tail_is_masked
// CHECK: %[[SPLAT:.*]] = vector.broadcast %arg0 : f32 to vector<4xf32>
// CHECK-NOT: vector.broadcast
// CHECK: vector.store %[[SPLAT]]
// CHECK: %[[TAIL:.*]] = arith.constant dense<[true, true, false, false]>
// CHECK: vector.maskedstore %arg1[%{{.*}}], %[[TAIL]], %[[SPLAT]]
func.func @splat_is_made_once_and_the_tail_is_masked(%x: f32, %m: memref<?xf32>, %i: index) {
  %0 = vector.broadcast %x : f32 to vector<6xf32>
  vector.transfer_write %0, %m[%i] {in_bounds = [true]} : vector<6xf32>, memref<?xf32>
  return
}

// CHECK-LABEL: func @bounds_become_a_mask
// CHECK-NOT: scf.if
// CHECK: vector.create_mask
// CHECK: vector.maskedload
func.func @bounds_become_a_mask(%m: memref<?xf32>, %i: index, %pad: f32) -> vector<4xf32> {
  %0 = vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}

// CHECK-LABEL: func @float_sum_keeps_its_order_unless_told
// CHECK-NOT: vector.shuffle
// CHECK: vector.extract %arg1[3]
// CHECK: arith.addf %arg0, %arg1 : vector<4xf32>
// CHECK-NEXT: vector.shuffle {{.*}} [2, 3, 0, 1]
func.func @float_sum_keeps_its_order_unless_told(%v: vector<8xf32>) -> (f32, f32) {
  %0 = vector.reduction <add>, %v : vector<8xf32> into f32
  %1 = vector.reduction <add>, %v fastmath<reassoc> : vector<8xf32> into f32
  return %0, %1 : f32, f32
}
