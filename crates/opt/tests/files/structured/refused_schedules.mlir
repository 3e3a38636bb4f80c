// RUN: tilery opt %s --split-input-file --transform-interpreter --verify-diagnostics

func.func @f(%a: memref<8xf32>, %o: memref<f32>) {
  // expected-error @+1 {{can only share out parallel loops}}
  linalg.dot ins(%a, %a : memref<8xf32>, memref<8xf32>) outs(%o : memref<f32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.dot"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %op tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @f(%a: memref<8xf32>, %o: memref<f32>) {
  // expected-error @+1 {{at least the loop's range}}
  linalg.dot ins(%a, %a : memref<8xf32>, memref<8xf32>) outs(%o : memref<f32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.dot"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [4] : !transform.any_op
    transform.yield
  }
}

// -----

func.func @f(%a: memref<8xf32>, %o: memref<f32>) {
  linalg.dot ins(%a, %a : memref<8xf32>, memref<8xf32>) outs(%o : memref<f32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.dot"]} in %root : (!transform.any_op) -> !transform.any_op
    %generic = transform.structured.generalize %op : (!transform.any_op) -> !transform.any_op
    // expected-error @+1 {{an earlier step has replaced}}
    transform.structured.vectorize %op : !transform.any_op
    transform.yield
  }
}

// -----

func.func @f(%a: tensor<5xf32>, %o: tensor<f32>) {
  // expected-error @+1 {{could change its result}}
  %0 = linalg.reduce { arith.maximumf } ins(%a : tensor<5xf32>) outs(%o : tensor<f32>) dimensions = [0]
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    %packed = transform.structured.pack %op packed_sizes = [2] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
