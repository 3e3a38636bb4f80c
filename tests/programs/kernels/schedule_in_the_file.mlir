// A file's own schedule runs first, and the compiler finishes what it leaves: here, threads and kernels for the tiles.
module attributes {transform.with_named_sequence} {
  func.func private @product(%a: tensor<50x30xi32>, %b: tensor<30x70xi32>, %c: tensor<50x70xi32>) -> tensor<50x70xi32> attributes {no_inline} {
    %product = linalg.matmul ins(%a, %b : tensor<50x30xi32>, tensor<30x70xi32>) outs(%c : tensor<50x70xi32>) -> tensor<50x70xi32>
    return %product : tensor<50x70xi32>
  }

  func.func @main() {
    %a = arith.constant dense<2> : tensor<50x30xi32>
    %b = arith.constant dense<3> : tensor<30x70xi32>
    %c = arith.constant dense<1> : tensor<50x70xi32>
    %product = call @product(%a, %b, %c) : (tensor<50x30xi32>, tensor<30x70xi32>, tensor<50x70xi32>) -> tensor<50x70xi32>
    %zero = arith.constant dense<0> : tensor<i32>
    %total = linalg.reduce { arith.addi } ins(%product : tensor<50x70xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1]
    %shown = tensor.extract %total[] : tensor<i32>
    // 3500 elements of 181
    // OUT: 633500
    vector.print %shown : i32
    return
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %products = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %products tile_sizes [16, 32]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
