// Offsets that are a base plus a stride, carried round a loop, and those that only look so.

func.func private @numbers() -> memref<400xf32> {
  %buffer = memref.alloc() : memref<400xf32>
  affine.for %i = 0 to 400 {
    %n = arith.index_cast %i : index to i32
    %x = arith.sitofp %n : i32 to f32
    memref.store %x, %buffer[%i] : memref<400xf32>
  }
  return %buffer : memref<400xf32>
}

// Copies every third element to every `stride`th, eight at a time.
func.func private @copy(%from: memref<400xf32>, %to: memref<400xf32>, %stride: index, %scale: f32) -> vector<8xi32> attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %all = arith.constant dense<true> : vector<8xi1>
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  %thirds = arith.constant dense<[0, 3, 6, 9, 12, 15, 18, 21]> : vector<8xi32>
  %ahead = arith.constant dense<24> : vector<8xi32>
  %eight = arith.constant dense<8> : vector<8xindex>
  %lanes = vector.step : vector<8xindex>
  %strides = vector.broadcast %stride : index to vector<8xindex>
  %scales = vector.broadcast %scale : f32 to vector<8xf32>
  %last:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%read = %thirds, %count = %lanes) -> (vector<8xi32>, vector<8xindex>) {
    %x = vector.gather %from[%c1] [%read], %all, %zeros : memref<400xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %y = arith.mulf %x, %scales : vector<8xf32>
    %write = arith.muli %count, %strides : vector<8xindex>
    vector.scatter %to[%c0] [%write], %all, %y : memref<400xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32>
    %next_read = arith.addi %read, %ahead : vector<8xi32>
    %next_count = arith.addi %count, %eight : vector<8xindex>
    scf.yield %next_read, %next_count : vector<8xi32>, vector<8xindex>
  }
  return %last#0 : vector<8xi32>
}

// The stride doubles with each trip, and only five lanes are read.
func.func private @doubling(%from: memref<400xf32>, %start: i16, %lanes: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %mask = vector.create_mask %lanes : vector<6xi1>
  %other = arith.constant dense<-1.0> : vector<6xf32>
  %one = arith.constant dense<1> : vector<6xi16>
  %down = arith.constant dense<[0, 1, 2, 3, 4, 5]> : vector<6xi16>
  %starts = vector.broadcast %start : i16 to vector<6xi16>
  %first = arith.subi %starts, %down : vector<6xi16>
  %last = scf.for %i = %c0 to %c3 step %c1 iter_args(%read = %first) -> vector<6xi16> {
    %x = vector.gather %from[%c0] [%read], %mask, %other : memref<400xf32>, vector<6xi16>, vector<6xi1>, vector<6xf32> into vector<6xf32>
    vector.print %x : vector<6xf32>
    %next = arith.shli %read, %one : vector<6xi16>
    scf.yield %next : vector<6xi16>
  }
  return
}

// Eight bits wrap around, so that every other lane is the same element.
func.func private @wrapping(%from: memref<400xf32>, %stride: i8) attributes {no_inline} {
  %c200 = arith.constant 200 : index
  %all = arith.constant dense<true> : vector<4xi1>
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %lanes = arith.constant dense<[0, 1, 2, 3]> : vector<4xi8>
  %strides = vector.broadcast %stride : i8 to vector<4xi8>
  %read = arith.muli %lanes, %strides : vector<4xi8>
  %x = vector.gather %from[%c200] [%read], %all, %zeros : memref<400xf32>, vector<4xi8>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %x : vector<4xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %c40 = arith.constant 40 : index
  %c399 = arith.constant 399 : index
  %two = arith.constant 2.0 : f32
  %from = call @numbers() : () -> memref<400xf32>
  %to = call @numbers() : () -> memref<400xf32>
  %last = call @copy(%from, %to, %c2, %two) : (memref<400xf32>, memref<400xf32>, index, f32) -> vector<8xi32>
  // OUT: ( 72, 75, 78, 81, 84, 87, 90, 93 )
  vector.print %last : vector<8xi32>
  %copied = vector.load %to[%c40] : memref<400xf32>, vector<9xf32>
  // OUT: ( 122, 41, 128, 43, 134, 45, 140, 47, 48 )
  vector.print %copied : vector<9xf32>

  // With a stride of 0, the last lane wins.
  %same = call @copy(%from, %to, %c0, %two) : (memref<400xf32>, memref<400xf32>, index, f32) -> vector<8xi32>
  %first = memref.load %to[%c0] : memref<400xf32>
  // OUT: 140
  vector.print %first : f32

  %nine = arith.constant 9 : i16
  // OUT: ( 9, 8, 7, 6, 5, -1 )
  // OUT: ( 18, 16, 14, 12, 10, -1 )
  // OUT: ( 36, 32, 28, 24, 20, -1 )
  call @doubling(%from, %nine, %c5) : (memref<400xf32>, i16, index) -> ()

  %half = arith.constant -128 : i8
  // OUT: ( 200, 72, 200, 72 )
  call @wrapping(%from, %half) : (memref<400xf32>, i8) -> ()

  // Backwards from the very last element.
  %back = arith.constant dense<[0, -2, -4, -6, -8, -10, -12, -14, -16, -18, -20, -22, -24, -26, -28, -30]> : vector<16xi64>
  %all = arith.constant dense<true> : vector<16xi1>
  %zeros = arith.constant dense<0.0> : vector<16xf32>
  %x = vector.gather %from[%c399] [%back], %all, %zeros : memref<400xf32>, vector<16xi64>, vector<16xi1>, vector<16xf32> into vector<16xf32>
  // OUT: ( 399, 397, 395, 393, 391, 389, 387, 385, 383, 381, 379, 377, 375, 373, 371, 369 )
  vector.print %x : vector<16xf32>
  memref.dealloc %from : memref<400xf32>
  memref.dealloc %to : memref<400xf32>
  return
}
