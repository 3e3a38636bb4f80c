// RUN: tilery opt %s --scalarize-strided-offsets --canonicalize | FileCheck %s

// CHECK-LABEL: func @the_loop_carries_only_the_base
// CHECK: scf.for {{.*}}, %[[BASE:[^ ]+]] = {{.*}} -> (vector<4xf32>, index)
// CHECK: vector.gather %arg0[%[[BASE]]]
func.func @the_loop_carries_only_the_base(%m: memref<?xf32>, %n: index, %mask: vector<4xi1>, %zeros: vector<4xf32>) -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = arith.constant dense<[0, 5, 10, 15]> : vector<4xindex>
  %ahead = arith.constant dense<20> : vector<4xindex>
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros, %at = %start) -> (vector<4xf32>, vector<4xindex>) {
    %x = vector.gather %m[%c0] [%at], %mask, %zeros : memref<?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    %more = arith.addf %sum, %x : vector<4xf32>
    %next = arith.addi %at, %ahead : vector<4xindex>
    scf.yield %more, %next : vector<4xf32>, vector<4xindex>
  }
  return %r#0 : vector<4xf32>
}

// CHECK-LABEL: func @a_square_is_no_progression
// CHECK: scf.for {{.*}} -> (vector<4xindex>)
func.func @a_square_is_no_progression(%m: memref<?xf32>, %n: index, %mask: vector<4xi1>, %x: vector<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = vector.step : vector<4xindex>
  scf.for %i = %c0 to %n step %c1 iter_args(%at = %start) -> vector<4xindex> {
    vector.scatter %m[%c0] [%at], %mask, %x : memref<?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
    %next = arith.muli %at, %at : vector<4xindex>
    scf.yield %next : vector<4xindex>
  }
  return
}
