// A loaded tensor keeps its value when its global is stored to.

ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private mutable @count(0 : i32) : i32
ml_program.global private @increment(dense<10> : tensor<2xi32>) : tensor<2xi32>

func.func private @advance() attributes {no_inline} {
  %c1 = arith.constant 1 : index
  %old = ml_program.global_load @state : tensor<2xi32>
  %increment = ml_program.global_load_const @increment : tensor<2xi32>
  %new = arith.addi %old, %increment : tensor<2xi32>
  ml_program.global_store @state = %new : tensor<2xi32>
  %element = tensor.extract %old[%c1] : tensor<2xi32>
  %count = ml_program.global_load @count : i32
  %total = arith.addi %count, %element : i32
  ml_program.global_store @count = %total : i32
  vector.print %total : i32
  return
}

func.func @main() {
  call @advance() : () -> ()
  call @advance() : () -> ()
  return
}

// OUT: 2
// OUT: 14
