// Each op that makes a tensor, with sizes that only the run knows.
func.func private @show(%t: tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %ten = arith.constant 10 : i32
  %zero = arith.constant 0 : i32
  %n = tensor.dim %t, %c0 : tensor<?xi32>
  %digits = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> i32 {
    %x = tensor.extract %t[%i] : tensor<?xi32>
    %shifted = arith.muli %sum, %ten : i32
    %next = arith.addi %shifted, %x : i32
    scf.yield %next : i32
  }
  vector.print %digits : i32
  return
}

func.func private @makers(%n: index, %seven: i32) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %splat = tensor.splat %seven[%n] : tensor<?xi32>
  call @show(%splat) : (tensor<?xi32>) -> ()
  // OUT: 777
  %counting = tensor.generate %n {
  ^bb0(%i: index):
    %next = arith.addi %i, %c1 : index
    %x = arith.index_cast %next : index to i32
    tensor.yield %x : i32
  } : tensor<?xi32>
  call @show(%counting) : (tensor<?xi32>) -> ()
  // OUT: 123
  %padded = tensor.pad %counting low[1] high[%n] {
  ^bb0(%i: index):
    %x = arith.index_cast %i : index to i32
    %y = arith.subi %nine, %x : i32
    tensor.yield %y : i32
  } : tensor<?xi32> to tensor<?xi32>
  call @show(%padded) : (tensor<?xi32>) -> ()
  // OUT: 9123543
  %pair = tensor.from_elements %nine, %seven : tensor<2xi32>
  %joined = tensor.concat dim(0) %pair, %counting, %pair : (tensor<2xi32>, tensor<?xi32>, tensor<2xi32>) -> tensor<?xi32>
  call @show(%joined) : (tensor<?xi32>) -> ()
  // OUT: 9712397
  %empty = tensor.empty(%c1) : tensor<?xi32>
  %single = tensor.insert %nine into %empty[%c0] : tensor<?xi32>
  call @show(%single) : (tensor<?xi32>) -> ()
  // OUT: 9
  %copy = bufferization.alloc_tensor() copy(%counting) : tensor<?xi32>
  %changed = tensor.insert %nine into %copy[%c1] : tensor<?xi32>
  call @show(%changed) : (tensor<?xi32>) -> ()
  // OUT: 193
  bufferization.dealloc_tensor %changed : tensor<?xi32>
  %placed = bufferization.materialize_in_destination %counting in %splat : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  call @show(%placed) : (tensor<?xi32>) -> ()
  // OUT: 123
  return
}

func.func @main() {
  %n = arith.constant 3 : index
  %seven = arith.constant 7 : i32
  call @makers(%n, %seven) : (index, i32) -> ()
  return
}
