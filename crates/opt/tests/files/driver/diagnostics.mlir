// RUN: tilery opt %s --split-input-file --verify-diagnostics=by-line | FileCheck %s
// RUN: not tilery opt %s --split-input-file --verify-diagnostics 2>&1 | FileCheck %s --check-prefix=WORDING

// WORDING: diagnostics.mlir:8:10: error: unexpected error: the value '%x' is not defined
// WORDING: diagnostics.mlir:7:6: error: the expected error "another tool's words" did not occur
func.func @f() -> i32 {
  // expected-error @+1 {{another tool's words}}
  return %x : i32
}

// -----

// CHECK: func @an_error_does_not_stop_the_next_part
func.func @an_error_does_not_stop_the_next_part() {
  return
}
