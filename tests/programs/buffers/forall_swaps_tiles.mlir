// The insertions of a forall all take their sources before any of them writes.
func.func @main() {
  %c1 = arith.constant 1 : index
  %five = arith.constant 5 : i32
  %six = arith.constant 6 : i32
  %fives = tensor.splat %five : tensor<4xi32>
  %sixes = tensor.splat %six : tensor<4xi32>
  %a, %b = scf.forall (%i) in (4) shared_outs(%x = %fives, %y = %sixes) -> (tensor<4xi32>, tensor<4xi32>) {
    %of_x = tensor.extract_slice %x[%i] [1] [1] : tensor<4xi32> to tensor<1xi32>
    %of_y = tensor.extract_slice %y[%i] [1] [1] : tensor<4xi32> to tensor<1xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %of_x into %y[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
      tensor.parallel_insert_slice %of_y into %x[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
    }
  }
  %from_a = tensor.extract %a[%c1] : tensor<4xi32>
  %from_b = tensor.extract %b[%c1] : tensor<4xi32>
  vector.print %from_a : i32
  // OUT: 6
  vector.print %from_b : i32
  // OUT: 5
  return
}
