// RUN: tilery opt %s --buffer-loop-hoisting | FileCheck %s --check-prefix=LOOP
// RUN: tilery opt %s --buffer-hoisting | FileCheck %s --check-prefix=BRANCH
// RUN: tilery opt %s --promote-buffers-to-stack | FileCheck %s --check-prefix=STACK
// RUN: tilery opt %s --fold-memref-alias-ops | FileCheck %s --check-prefix=ALIAS

// LOOP-LABEL: func @in_loop
// LOOP-NEXT: memref.alloc
// LOOP-NEXT: scf.for
// LOOP-NEXT: memref.store
// LOOP-NEXT: }
// LOOP-NEXT: memref.dealloc
// STACK-LABEL: func @in_loop
// STACK: memref.alloc()
func.func @in_loop(%n: index) {
  scf.for %i = %n to %n step %n {
    %buffer = memref.alloc() : memref<index>
    memref.store %i, %buffer[] : memref<index>
    memref.dealloc %buffer : memref<index>
  }
  return
}

// LOOP-LABEL: func @carried
// LOOP-NEXT: scf.for
func.func @carried(%n: index, %first: memref<f32>) -> memref<f32> {
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<f32> {
    %new = memref.alloc() : memref<f32>
    scf.yield %new : memref<f32>
  }
  return %last : memref<f32>
}

// BRANCH-LABEL: func @in_branch
// BRANCH-NEXT: memref.alloc
// STACK-LABEL: func @in_branch
// STACK: memref.alloca()
func.func @in_branch(%c: i1) {
  scf.if %c {
    %buffer = memref.alloc() : memref<i1>
    memref.store %c, %buffer[] : memref<i1>
  }
  return
}

// ALIAS-LABEL: func @through_views
// ALIAS-NOT: memref.subview
// ALIAS: memref.load %arg0[%c2, %arg1] : memref<4x8xf32>
func.func @through_views(%m: memref<4x8xf32>, %i: index) -> f32 {
  %row = memref.subview %m[2, 0] [1, 8] [1, 1] : memref<4x8xf32> to memref<8xf32, strided<[1], offset: 16>>
  %x = memref.load %row[%i] : memref<8xf32, strided<[1], offset: 16>>
  return %x : f32
}
