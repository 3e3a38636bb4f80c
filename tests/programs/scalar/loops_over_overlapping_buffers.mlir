// A loop runs in vectors only if that changes nothing, which here depends on how far apart two views are.
!view = memref<64xi32, strided<[1], offset: ?>>

func.func private @increment(%from: !view, %to: !view) -> i32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  %total = scf.for %i = %c0 to %c64 step %c1 iter_args(%sum = %one) -> i32 {
    %old = memref.load %from[%i] : !view
    %new = arith.addi %old, %one : i32
    memref.store %new, %to[%i] : !view
    %next = arith.addi %sum, %new : i32
    scf.yield %next : i32
  }
  return %total : i32
}

func.func private @apart(%from: index, %to: index) {
  %zero = arith.constant 0 : i32
  %buffer = memref.alloc() : memref<200xi32>
  linalg.fill ins(%zero : i32) outs(%buffer : memref<200xi32>)
  %source = memref.subview %buffer[%from] [64] [1] : memref<200xi32> to !view
  %target = memref.subview %buffer[%to] [64] [1] : memref<200xi32> to !view
  %total = func.call @increment(%source, %target) : (!view, !view) -> i32
  vector.print %total : i32
  memref.dealloc %buffer : memref<200xi32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  // OUT: 65
  func.call @apart(%c1, %c0) : (index, index) -> ()
  // OUT: 2081
  func.call @apart(%c0, %c1) : (index, index) -> ()
  // OUT: 66
  func.call @apart(%c0, %c63) : (index, index) -> ()
  // OUT: 65
  func.call @apart(%c0, %c64) : (index, index) -> ()
  return
}
