// Each thread changes its own tile; the tensor that the loop started from keeps its elements.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %five = arith.constant 5 : i32
  %start = tensor.splat %five : tensor<4xi32>
  %result = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %start) -> tensor<4xi32> {
    %tile = tensor.extract_slice %out[%i] [2] [1] : tensor<4xi32> to tensor<2xi32>
    %x = arith.index_cast %i : index to i32
    %changed = tensor.insert %x into %tile[%c0] : tensor<2xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %changed into %out[%i] [2] [1] : tensor<2xi32> into tensor<4xi32>
    }
  }
  %new = tensor.extract %result[%c2] : tensor<4xi32>
  %old = tensor.extract %start[%c2] : tensor<4xi32>
  vector.print %new : i32
  // OUT: 2
  vector.print %old : i32
  // OUT: 5
  return
}
