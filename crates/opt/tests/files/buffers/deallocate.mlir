// RUN: tilery opt %s --ownership-based-buffer-deallocation | FileCheck %s

func.func private @use(memref<4xf32>)

// CHECK-LABEL: func @a_temporary_is_freed_on_each_trip
// CHECK: %[[BUFFER:.*]] = memref.alloc
// CHECK-NEXT: call @use(%[[BUFFER]])
// CHECK-NEXT: memref.dealloc %[[BUFFER]]
// CHECK-NEXT: call @use(%arg1)
func.func @a_temporary_is_freed_on_each_trip(%n: index, %other: memref<4xf32>) {
  scf.for %i = %n to %n step %n {
    %buffer = memref.alloc() : memref<4xf32>
    func.call @use(%buffer) : (memref<4xf32>) -> ()
    func.call @use(%other) : (memref<4xf32>) -> ()
  }
  return
}

// CHECK-LABEL: func @a_loop_that_always_owns_has_no_flag
// CHECK: iter_args(%[[OLD:[a-z0-9]*]] = %alloc) -> (memref<4xf32>)
// CHECK: memref.copy
// CHECK-NEXT: memref.dealloc %[[OLD]]
// CHECK-NOT: clone
// CHECK: return
func.func @a_loop_that_always_owns_has_no_flag(%n: index) -> memref<4xf32> {
  %first = memref.alloc() : memref<4xf32>
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %last : memref<4xf32>
}

// CHECK-LABEL: func @one_branch_allocates
// CHECK: %[[R:.*]]:2 = scf.if %arg0 -> (memref<4xf32>, i1)
// CHECK: scf.if %[[R]]#1
// CHECK-NEXT: memref.dealloc %[[R]]#0
func.func @one_branch_allocates(%c: i1, %given: memref<4xf32>) {
  %either = scf.if %c -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    scf.yield %new : memref<4xf32>
  } else {
    scf.yield %given : memref<4xf32>
  }
  call @use(%either) : (memref<4xf32>) -> ()
  return
}

// CHECK-LABEL: func @a_returned_argument_is_cloned
// CHECK-NEXT: bufferization.clone %arg0
func.func @a_returned_argument_is_cloned(%given: memref<4xf32>) -> memref<4xf32> {
  return %given : memref<4xf32>
}

func.func private @consume(%buffer: memref<4xf32>) {
  memref.dealloc %buffer : memref<4xf32>
  return
}

// CHECK-LABEL: func @what_a_callee_frees_is_not_freed_again
// CHECK-NOT: memref.dealloc
// CHECK: return
func.func @what_a_callee_frees_is_not_freed_again() {
  %buffer = memref.alloc() : memref<4xf32>
  call @consume(%buffer) : (memref<4xf32>) -> ()
  return
}
