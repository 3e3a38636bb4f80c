// Parallel loops visit each point of their grid once.

func.func private @scale(%i: index, %m: memref<4xindex>, %factor: index) {
  %old = memref.load %m[%i] : memref<4xindex>
  %new = arith.muli %old, %factor : index
  memref.store %new, %m[%i] : memref<4xindex>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloc() : memref<4xindex>
  scf.forall (%i, %j) = (0, 0) to (%c4, 2) step (2, 1) {
    %k = arith.addi %i, %j : index
    %value = arith.addi %k, %c1 : index
    memref.store %value, %m[%k] : memref<4xindex>
    scf.forall.in_parallel {}
  }
  rt.parallel @scale[%c3](%m, %c2) : memref<4xindex>, index
  %sum, %product = scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %c3) step (%c1, %c2) init (%c1, %c1) -> (index, index) {
    %value = memref.load %m[%i] : memref<4xindex>
    scf.reduce(%value, %value : index, index) {
    ^bb0(%a: index, %b: index):
      %c = arith.addi %a, %b : index
      scf.reduce.return %c : index
    }, {
    ^bb0(%a: index, %b: index):
      %c = arith.muli %a, %b : index
      scf.reduce.return %c : index
    }
  }
  vector.print %sum : index
  vector.print %product : index
  memref.dealloc %m : memref<4xindex>
  return
}

// OUT: 33
// OUT: 36864
