// Parallel loops long enough for threads cover each point once, whatever their bounds and steps.
func.func private @mark(%counts: memref<40x1000xi32>, %first: index) attributes {no_inline} {
  %one = arith.constant 1 : i32
  scf.forall (%i, %j) = (%first, 5) to (37, 1000) step (3, 2) {
    %old = memref.load %counts[%i, %j] : memref<40x1000xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %counts[%i, %j] : memref<40x1000xi32>
  }
  return
}

func.func @main() {
  %counts = memref.alloc() : memref<40x1000xi32>
  %total = memref.alloc() : memref<i32>
  %zero = arith.constant 0 : i32
  linalg.fill ins(%zero : i32) outs(%counts : memref<40x1000xi32>)
  linalg.fill ins(%zero : i32) outs(%total : memref<i32>)
  %two = arith.constant 2 : index
  %past_the_end = arith.constant 39 : index
  call @mark(%counts, %two) : (memref<40x1000xi32>, index) -> ()
  call @mark(%counts, %past_the_end) : (memref<40x1000xi32>, index) -> ()
  linalg.reduce { arith.addi } ins(%counts : memref<40x1000xi32>) outs(%total : memref<i32>) dimensions = [0, 1]
  %shown = memref.load %total[] : memref<i32>
  // 12 rows of 498 points
  // OUT: 5976
  vector.print %shown : i32
  memref.dealloc %counts : memref<40x1000xi32>
  memref.dealloc %total : memref<i32>
  return
}
