// Every kind of view finds the same elements, across a call that knows nothing of the layout.
memref.global "private" constant @table : memref<3x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]>

func.func private @corner(%any: memref<*xi32>) attributes {no_inline} {
  %c1 = arith.constant 1 : index
  %rank = memref.rank %any : memref<*xi32>
  %d = arith.subi %rank, %c1 : index
  %columns = memref.dim %any, %d : memref<*xi32>
  %last = arith.subi %columns, %c1 : index
  %view = memref.cast %any : memref<*xi32> to memref<?x?xi32, strided<[?, ?], offset: ?>>
  %x = memref.load %view[%c1, %last] : memref<?x?xi32, strided<[?, ?], offset: ?>>
  vector.print %x : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %table = memref.get_global @table : memref<3x4xi32>
  %backwards = memref.subview %table[2, 1] [3, 2] [-1, 1] : memref<3x4xi32> to memref<3x2xi32, strided<[-4, 1], offset: 9>>
  %a = memref.cast %backwards : memref<3x2xi32, strided<[-4, 1], offset: 9>> to memref<*xi32>
  call @corner(%a) : (memref<*xi32>) -> ()
  // OUT: 6
  %turned = memref.transpose %table (i, j) -> (j, i) : memref<3x4xi32> to memref<4x3xi32, strided<[1, 4]>>
  %b = memref.cast %turned : memref<4x3xi32, strided<[1, 4]>> to memref<*xi32>
  call @corner(%b) : (memref<*xi32>) -> ()
  // OUT: 9
  %flat = memref.collapse_shape %table [[0, 1]] : memref<3x4xi32> into memref<12xi32>
  %pairs = memref.expand_shape %flat [[0, 1]] output_shape [6, 2] : memref<12xi32> into memref<6x2xi32>
  %c = memref.cast %pairs : memref<6x2xi32> to memref<*xi32>
  call @corner(%c) : (memref<*xi32>) -> ()
  // OUT: 3
  %shape = memref.alloca() : memref<2xi32>
  %two = arith.constant 2 : i32
  %six = arith.constant 6 : i32
  memref.store %two, %shape[%c0] : memref<2xi32>
  memref.store %six, %shape[%c1] : memref<2xi32>
  %halves = memref.reshape %table(%shape) : (memref<3x4xi32>, memref<2xi32>) -> memref<*xi32>
  call @corner(%halves) : (memref<*xi32>) -> ()
  // OUT: 11
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %backwards : memref<3x2xi32, strided<[-4, 1], offset: 9>> -> memref<i32>, index, index, index, index, index
  %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [2, %sizes#1], strides: [%strides#0, 0] : memref<i32> to memref<2x?xi32, strided<[?, 0], offset: ?>>
  %d = memref.cast %again : memref<2x?xi32, strided<[?, 0], offset: ?>> to memref<*xi32>
  call @corner(%d) : (memref<*xi32>) -> ()
  // OUT: 5
  %aligned = memref.assume_alignment %flat, 4 : memref<12xi32>
  %apart:2 = memref.distinct_objects %aligned, %shape : memref<12xi32>, memref<2xi32>
  %far = memref.memory_space_cast %apart#1 : memref<2xi32> to memref<2xi32, 1>
  memref.prefetch %far[%c1], read, locality<3>, data : memref<2xi32, 1>
  %x = memref.load %far[%c1] : memref<2xi32, 1>
  vector.print %x : i32
  // OUT: 6
  %p = memref.extract_aligned_pointer_as_index %apart#0 : memref<12xi32> -> index
  %q = memref.extract_aligned_pointer_as_index %backwards : memref<3x2xi32, strided<[-4, 1], offset: 9>> -> index
  %distance = arith.subi %p, %q : index
  vector.print %distance : index
  // OUT: 0
  %length = rt.length %backwards : memref<3x2xi32, strided<[-4, 1], offset: 9>>
  vector.print %length : index
  // OUT: 12
  return
}
