// RUN: tilery opt %s --split-input-file --run --check-leaks --verify-diagnostics

func.func @main() {
  %zero = arith.constant 0 : i32
  // expected-error @+1 {{divides by zero}}
  %0 = arith.remui %zero, %zero : i32
  return
}

// -----

func.func @main() {
  %big = arith.constant 40 : i32
  %poison = arith.shli %big, %big : i32
  %c = arith.cmpi eq, %poison, %big : i32
  // expected-error @+1 {{depends on a poison value}}
  scf.if %c {}
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{recurses more than}}
  call @main() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{never freed}}
  %m = memref.alloc() : memref<f32>
  return
}

// -----

func.func private @escape() -> memref<f32> {
  %m = memref.alloca() : memref<f32>
  return %m : memref<f32>
}

func.func @main() {
  %m = call @escape() : () -> memref<f32>
  // expected-error @+1 {{after it was freed}}
  %0 = memref.load %m[] : memref<f32>
  return
}

// -----

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @+1 {{not positive}}
  scf.for %i = %c0 to %c1 step %c0 {}
  return
}
