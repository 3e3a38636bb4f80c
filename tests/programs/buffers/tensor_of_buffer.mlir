// A tensor keeps the elements that its buffer had, and a buffer made of a tensor does not change the tensor.
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %buffer = memref.alloca() : memref<1xi32>
  memref.store %one, %buffer[%c0] : memref<1xi32>
  %tensor = bufferization.to_tensor %buffer : memref<1xi32> to tensor<1xi32>
  memref.store %two, %buffer[%c0] : memref<1xi32>
  %other = bufferization.to_buffer %tensor : tensor<1xi32> to memref<1xi32>
  memref.store %two, %other[%c0] : memref<1xi32>
  %kept = tensor.extract %tensor[%c0] : tensor<1xi32>
  vector.print %kept : i32
  // OUT: 1
  bufferization.materialize_in_destination %tensor in writable %buffer : (tensor<1xi32>, memref<1xi32>) -> ()
  %restored = memref.load %buffer[%c0] : memref<1xi32>
  vector.print %restored : i32
  // OUT: 1
  return
}
