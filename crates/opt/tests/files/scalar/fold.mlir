// RUN: tilery opt %s --canonicalize --check-semantics | FileCheck %s

// CHECK-LABEL: func @only_negative_zero_can_be_added_away
// CHECK: %[[SUM:.*]] = arith.addf %arg0
// CHECK: %[[PRODUCT:.*]] = arith.mulf %arg0
// CHECK: %[[DIFFERENCE:.*]] = arith.subf %arg0, %arg0
// CHECK: return %arg0, %[[SUM]], %[[PRODUCT]], %[[DIFFERENCE]]
func.func @only_negative_zero_can_be_added_away(%x: f32) -> (f32, f32, f32, f32) {
  %minus = arith.constant -0.0 : f32
  %plus = arith.constant 0.0 : f32
  %0 = arith.addf %minus, %x : f32
  %1 = arith.addf %x, %plus : f32
  %2 = arith.mulf %x, %plus : f32
  %3 = arith.subf %x, %x : f32
  return %0, %1, %2, %3 : f32, f32, f32, f32
}

// CHECK-LABEL: func @division_by_zero_is_left_to_fail
// CHECK: arith.divsi
func.func @division_by_zero_is_left_to_fail() -> i32 {
  %zero = arith.constant 0 : i32
  %0 = arith.divsi %zero, %zero : i32
  return %0 : i32
}

// CHECK-LABEL: func @a_splat_meets_a_list
// CHECK: dense<[false, true]> : vector<2xi1>
func.func @a_splat_meets_a_list() -> vector<2xi1> {
  %list = arith.constant dense<[1, -1]> : vector<2xi8>
  %splat = arith.constant dense<5> : vector<2xi8>
  %0 = arith.cmpi ugt, %list, %splat : vector<2xi8>
  return %0 : vector<2xi1>
}

// CHECK-LABEL: func @a_huge_splat_stays_one_value
// CHECK: dense<3.000000e+00> : tensor<1000000x1000000xf32>
func.func @a_huge_splat_stays_one_value() -> tensor<1000000x1000000xf32> {
  %nine = arith.constant dense<9.0> : tensor<1000000x1000000xf32>
  %0 = math.sqrt %nine : tensor<1000000x1000000xf32>
  return %0 : tensor<1000000x1000000xf32>
}

// CHECK-LABEL: func @only_a_lossless_round_trip_folds
// CHECK-COUNT-2: arith.index_cast
// CHECK-NEXT: return %arg0, %1
func.func @only_a_lossless_round_trip_folds(%narrow: i32, %wide: index) -> (i32, index) {
  %0 = arith.index_cast %narrow : i32 to index
  %1 = arith.index_cast %0 : index to i32
  %2 = arith.index_cast %wide : index to i32
  %3 = arith.index_cast %2 : i32 to index
  return %1, %3 : i32, index
}

// CHECK-LABEL: func @offsets_merge
// CHECK-NEXT: %[[C:.*]] = arith.constant 7 : i32
// CHECK-NEXT: arith.subi %[[C]], %arg0
// CHECK-NEXT: return
func.func @offsets_merge(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %five = arith.constant 5 : i32
  %0 = arith.subi %five, %x : i32
  %1 = arith.addi %two, %0 : i32
  return %1 : i32
}

// CHECK-LABEL: func @a_negated_comparison_turns_on_nan_too
// CHECK-NEXT: arith.cmpf uge
func.func @a_negated_comparison_turns_on_nan_too(%x: f32, %y: f32) -> i1 {
  %true = arith.constant true
  %0 = arith.cmpf olt, %x, %y : f32
  %1 = arith.xori %0, %true : i1
  return %1 : i1
}

// CHECK-LABEL: func @poison_spreads_but_can_be_passed_over
// CHECK-NEXT: %[[POISON:.*]] = ub.poison
// CHECK-NEXT: return %[[POISON]], %arg1
func.func @poison_spreads_but_can_be_passed_over(%c: i1, %x: i32) -> (i32, i32) {
  %poison = ub.poison : i32
  %0 = arith.addi %x, %poison : i32
  %1 = arith.select %c, %0, %x : i32
  return %0, %1 : i32, i32
}

// CHECK-LABEL: func @complex_constants
// CHECK-NEXT: complex.constant [-3.000000e+00, 4.000000e+00]
func.func @complex_constants() -> complex<f64> {
  %z = complex.constant [1.0, 2.0] : complex<f64>
  %0 = complex.mul %z, %z : complex<f64>
  return %0 : complex<f64>
}
