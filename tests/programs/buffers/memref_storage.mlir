// Buffers that the program allocates, grows, copies and frees by hand.
func.func private @storage(%n: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %three = arith.constant 3 : i32
  %small = memref.alloc(%n) : memref<?xi32>
  memref.store %three, %small[%c0] : memref<?xi32>
  memref.store %three, %small[%c1] : memref<?xi32>
  %large = memref.realloc %small : memref<?xi32> to memref<6xi32>
  %before = memref.atomic_rmw muli %three, %large[%c1] : (i32, memref<6xi32>) -> i32
  %nine = memref.generic_atomic_rmw %large[%c1] : memref<6xi32> {
  ^bb0(%old: i32):
    %new = arith.addi %old, %before : i32
    memref.atomic_yield %new : i32
  }
  vector.print %nine : i32
  // OUT: 9
  %twelve = memref.alloca_scope -> (i32) {
    %scratch = memref.alloca(%n) : memref<?xi32>
    %head = memref.subview %large[0] [%n] [1] : memref<6xi32> to memref<?xi32, strided<[1]>>
    memref.copy %head, %scratch : memref<?xi32, strided<[1]>> to memref<?xi32>
    %x = memref.load %scratch[%c1] : memref<?xi32>
    memref.alloca_scope.return %x : i32
  }
  vector.print %twelve : i32
  // OUT: 12
  %bytes = memref.alloc() : memref<32xi8>
  %words = memref.view %bytes[%c4][%n] : memref<32xi8> to memref<?xi32>
  %tag = memref.alloca() : memref<1xi32>
  memref.dma_start %large[%c0], %words[%c0], %n, %tag[%c0] : memref<6xi32>, memref<?xi32>, memref<1xi32>
  memref.dma_wait %tag[%c0], %n : memref<1xi32>
  %c8 = arith.constant 8 : index
  %byte = memref.load %bytes[%c8] : memref<32xi8>
  vector.print %byte : i8
  // OUT: 12
  %clone = bufferization.clone %words : memref<?xi32> to memref<?xi32>
  memref.dealloc %bytes : memref<32xi8>
  %true = arith.constant true
  %owns = bufferization.dealloc (%large, %clone, %large : memref<6xi32>, memref<?xi32>, memref<6xi32>) if (%true, %true, %true) retain (%clone : memref<?xi32>)
  %first = memref.load %clone[%c0] : memref<?xi32>
  vector.print %first : i32
  // OUT: 3
  scf.if %owns {
    memref.dealloc %clone : memref<?xi32>
  }
  return
}

func.func @main() {
  %n = arith.constant 2 : index
  call @storage(%n) : (index) -> ()
  return
}
