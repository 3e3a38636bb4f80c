// RUN: tilery opt %s --split-input-file --legalize-scalars --verify-diagnostics --check-semantics | FileCheck %s

// CHECK-LABEL: func @halves_are_computed_as_singles
// CHECK-COUNT-2: arith.extf
// CHECK-NEXT: arith.mulf {{.*}} : vector<4xf32>
// CHECK-NEXT: arith.truncf
func.func @halves_are_computed_as_singles(%x: vector<4xf16>, %y: vector<4xf16>) -> vector<4xf16> {
  %0 = arith.mulf %x, %y : vector<4xf16>
  return %0 : vector<4xf16>
}

// CHECK-LABEL: func @a_double_is_rounded_once
// CHECK-COUNT-2: arith.truncf {{.*}} : f64 to f16
func.func @a_double_is_rounded_once(%x: vector<2xf64>) -> vector<2xf16> {
  %0 = arith.truncf %x : vector<2xf64> to vector<2xf16>
  return %0 : vector<2xf16>
}

// CHECK-LABEL: func @compound_ops_come_apart
// CHECK-NOT: {{_extended|floordiv|index\.|complex\.div}}
// CHECK: return
func.func @compound_ops_come_apart(%x: i64, %y: i64, %i: index, %z: complex<f32>) -> (i64, i64, index, complex<f32>) {
  %low, %high = arith.mulsi_extended %x, %y : i64
  %three = arith.constant -3 : i64
  %0 = arith.floordivsi %x, %three : i64
  %1 = index.mul %i, %i
  %2 = complex.div %z, %z : complex<f32>
  return %high, %0, %1, %2 : i64, i64, index, complex<f32>
}

// -----

func.func @too_wide(%x: i128) -> i128 {
  // expected-error @below {{only numbers of up to 64 bits}}
  %0 = arith.addi %x, %x : i128
  return %0 : i128
}
