// RUN: tilery opt %s --split-input-file --verify-diagnostics

func.func @stretch(%v: vector<2xf32>) {
  // expected-error @+1 {{cannot stretch}}
  %0 = vector.broadcast %v : vector<2xf32> to vector<4xf32>
  return
}

// -----

func.func @pick(%v: vector<2xf32>) {
  // expected-error @+1 {{picks entry 4 out of 4}}
  %0 = vector.shuffle %v, %v [4] : vector<2xf32>, vector<2xf32>
  return
}

// -----

func.func @stride(%m: memref<8xf32, strided<[2]>>, %i: index) {
  // expected-error @+1 {{last stride}}
  %0 = vector.load %m[%i] : memref<8xf32, strided<[2]>>, vector<2xf32>
  return
}

// -----

func.func @kind(%v: vector<2xf32>) {
  // expected-error @+1 {{cannot combine f32}}
  %0 = vector.reduction <xor>, %v : vector<2xf32> into f32
  return
}
