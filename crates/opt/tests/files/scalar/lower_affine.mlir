// RUN: tilery opt %s --lower-affine --check-semantics | FileCheck %s

// CHECK-LABEL: func @powers_of_two_need_no_division
// CHECK: arith.shrsi
// CHECK: arith.andi
// CHECK-NOT: arith.div
func.func @powers_of_two_need_no_division(%x: index) -> (index, index) {
  %0 = affine.apply affine_map<(d) -> ((d - 3) floordiv 8)>(%x)
  %1 = affine.apply affine_map<(d) -> ((d - 3) mod 8)>(%x)
  return %0, %1 : index, index
}

// CHECK-LABEL: func @outer_terms_are_added_first
// CHECK: scf.for %[[I:.*]] = %
// CHECK: %[[OUTER:.*]] = arith.addi %arg0, %arg1
// CHECK-NEXT: %[[INNER:.*]] = arith.addi %[[OUTER]], %[[I]]
// CHECK: arith.addi %[[INNER]], %c5
func.func @outer_terms_are_added_first(%a: index, %b: index) {
  affine.for %i = 0 to 3 {
    %0 = affine.apply affine_map<(d)[a, b] -> (5 + d + a + b)>(%i)[%a, %b]
    vector.print %0 : index
  }
  return
}
