// RUN: tilery opt %s --lower-control --check-semantics | FileCheck %s

// CHECK-LABEL: func @an_unsigned_flag_is_compared_without_its_sign
// CHECK: unrealized_conversion_cast %arg0 : ui8 to i8
// CHECK: arith.cmpi eq
// CHECK-NEXT: cf.cond_br
func.func @an_unsigned_flag_is_compared_without_its_sign(%flag: ui8, %x: i32, %y: i32) -> i32 {
  cf.switch %flag : ui8, [default: ^done(%x : i32), 1: ^done(%y : i32)]
^done(%result: i32):
  return %result : i32
}
