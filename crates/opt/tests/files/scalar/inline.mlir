// RUN: tilery opt %s --inline --check-semantics | FileCheck %s

// CHECK-NOT: @leaf
func.func private @leaf(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}

func.func private @branching(%c: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^square, ^same
^square:
  %0 = call @leaf(%x) : (i32) -> i32
  return %0 : i32
^same:
  return %x : i32
}

// CHECK-LABEL: func @blocks_inside_a_loop_get_a_region
// CHECK: scf.for
// CHECK-NEXT: scf.execute_region
// CHECK: arith.muli
func.func @blocks_inside_a_loop_get_a_region(%c: i1, %x: i32, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> i32 {
    %1 = func.call @branching(%c, %a) : (i1, i32) -> i32
    scf.yield %1 : i32
  }
  return %0 : i32
}

// CHECK-LABEL: func @ping
// CHECK-NEXT: call @ping
// CHECK-NOT: @pong
func.func @ping() {
  call @pong() : () -> ()
  return
}

func.func private @pong() {
  call @ping() : () -> ()
  return
}
