// RUN: tilery opt %s --cse | FileCheck %s

// CHECK-LABEL: func @commuted_operands_are_the_same
// CHECK-NEXT: %[[SUM:.*]] = arith.addi
// CHECK-NEXT: return %[[SUM]], %[[SUM]]
func.func @commuted_operands_are_the_same(%a: i32, %b: i32) -> (i32, i32) {
  %0 = arith.addi %a, %b : i32
  %1 = arith.addi %b, %a : i32
  return %0, %1 : i32, i32
}

// CHECK-LABEL: func @loads_merge_until_a_write
// CHECK-NEXT: %[[OLD:.*]] = memref.load
// CHECK-NEXT: scf.if
// CHECK: %[[NEW:.*]] = memref.load
// CHECK-NEXT: return %[[OLD]], %[[OLD]], %[[NEW]]
func.func @loads_merge_until_a_write(%m: memref<f32>, %c: i1, %x: f32) -> (f32, f32, f32) {
  %0 = memref.load %m[] : memref<f32>
  %1 = memref.load %m[] : memref<f32>
  scf.if %c {
    memref.store %x, %m[] : memref<f32>
  }
  %2 = memref.load %m[] : memref<f32>
  return %0, %1, %2 : f32, f32, f32
}

// CHECK-LABEL: func @regions_are_compared
// CHECK-COUNT-2: scf.if
// CHECK-NOT: scf.if
// CHECK: return %0, %0, %1
func.func @regions_are_compared(%c: i1, %x: f32, %y: f32) -> (f32, f32, f32) {
  %0 = scf.if %c -> f32 { %n = arith.negf %x : f32  scf.yield %n : f32 } else { scf.yield %y : f32 }
  %1 = scf.if %c -> f32 { %n = arith.negf %x : f32  scf.yield %n : f32 } else { scf.yield %y : f32 }
  %2 = scf.if %c -> f32 { %n = arith.negf %y : f32  scf.yield %n : f32 } else { scf.yield %y : f32 }
  return %0, %1, %2 : f32, f32, f32
}

// CHECK-LABEL: func @sibling_blocks_share_nothing
// CHECK-COUNT-2: arith.negf
func.func @sibling_blocks_share_nothing(%c: i1, %x: f32) -> f32 {
  cf.cond_br %c, ^a, ^b
^a:
  %0 = arith.negf %x : f32
  return %0 : f32
^b:
  %1 = arith.negf %x : f32
  return %1 : f32
}

// CHECK-LABEL: func @allocations_stay_apart
// CHECK-COUNT-2: memref.alloc
func.func @allocations_stay_apart() -> (memref<f32>, memref<f32>) {
  %0 = memref.alloc() : memref<f32>
  %1 = memref.alloc() : memref<f32>
  return %0, %1 : memref<f32>, memref<f32>
}
