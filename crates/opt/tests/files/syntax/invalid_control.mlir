// RUN: tilery opt %s --split-input-file --verify-diagnostics

func.func @f(%x: i32) {
  // expected-error @+1 {{converts to a wider type}}
  %0 = arith.extsi %x : i32 to i32
  return
}

// -----

func.func @f(%n: index, %x: f32) {
  // expected-error @+1 {{needs its region to yield [f32]}}
  %0 = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 {}
  return
}

// -----

func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{needs an 'else' region}}
  %0 = scf.if %c -> f32 { scf.yield %x : f32 }
  return
}

// -----

func.func @f(%m: memref<4xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @+1 {{an affine function}}
    %0 = affine.load %m[%i] : memref<4xf32>
  }
  return
}

// -----

func.func @f(%s: !llvm.struct<(i32, f32)>) {
  // expected-error @+1 {{finds no member}}
  %0 = llvm.extractvalue %s[2] : !llvm.struct<(i32, f32)>
  return
}

// -----

// expected-error @+1 {{has no element [2]}}
%0 = arith.constant sparse<[[2]], [1]> : tensor<2xi32>

// -----

// expected-error @+1 {{did you mean 'arith.addi'?}}
%0 = arith.adi
