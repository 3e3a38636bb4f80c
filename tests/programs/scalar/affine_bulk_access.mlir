// Vectors and transfers start at the element that their map names.

func.func @main() {
  %c2 = arith.constant 2 : index
  %values = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  %from = memref.alloc() : memref<2x4xi32>
  %to = memref.alloc() : memref<4xi32>
  %tag = memref.alloc() : memref<1xi32>
  affine.vector_store %values, %from[%c2 - 1, 0] : memref<2x4xi32>, vector<4xi32>
  affine.vector_store %values, %to[0] : memref<4xi32>, vector<4xi32>
  affine.dma_start %from[1, %c2], %to[%c2 - 1], %tag[0], %c2 : memref<2x4xi32>, memref<4xi32>, memref<1xi32>
  affine.dma_wait %tag[0], %c2 : memref<1xi32>
  %result = affine.vector_load %to[%c2 floordiv 2] : memref<4xi32>, vector<3xi32>
  vector.print %result : vector<3xi32>
  memref.dealloc %from : memref<2x4xi32>
  memref.dealloc %to : memref<4xi32>
  memref.dealloc %tag : memref<1xi32>
  return
}

// OUT: ( 3, 4, 4 )
