// Affine loops, conditions, accesses and reductions over a triangle.

func.func @main() {
  %n = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %m = memref.alloc() : memref<4x4xi32>
  affine.parallel (%i, %j) = (0, 0) to (4, symbol(%n)) {
    %value = affine.if affine_set<(i, j) : (i - j >= 0)>(%i, %j) -> i32 {
      %position = affine.apply affine_map<(i, j) -> (i * 4 + j)>(%i, %j)
      %number = arith.index_cast %position : index to i32
      affine.yield %number : i32
    } else {
      affine.yield %zero : i32
    }
    affine.store %value, %m[%i, 3 - %j] : memref<4x4xi32>
  }
  %sum = affine.for %i = max affine_map<()[n] -> (n - 3, 0)>()[%n] to min affine_map<()[n] -> (n, 9)>()[%n] step 2
      iter_args(%total = %zero) -> i32 {
    affine.prefetch %m[%i, 0], read, locality<3>, data : memref<4x4xi32>
    %value = affine.load %m[%i, symbol(%n) - 2] : memref<4x4xi32>
    %next = arith.addi %total, %value : i32
    affine.yield %next : i32
  }
  vector.print %sum : i32
  %greatest = affine.parallel (%j) = (1) to (4) reduce ("maxs") -> i32 {
    %value = affine.load %m[3, %j] : memref<4x4xi32>
    affine.yield %value : i32
  }
  vector.print %greatest : i32
  memref.dealloc %m : memref<4x4xi32>
  return
}

// OUT: 18
// OUT: 14
