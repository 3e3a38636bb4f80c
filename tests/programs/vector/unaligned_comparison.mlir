// A vector that is loaded only to be compared need not be aligned.
memref.global "private" @singles : memref<9xf32> = dense<[0.0, 1.0, 5.0, 2.0, 7.0, 3.0, 4.0, 6.0, 8.0]> {alignment = 64}
memref.global "private" @doubles : memref<9xf64> = dense<[0.0, 1.0, 5.0, 2.0, 7.0, 3.0, 4.0, 6.0, 8.0]> {alignment = 64}

func.func private @compare(%s: memref<9xf32>, %d: memref<9xf64>, %x: f32, %y: f64) -> (vector<4xf32>, vector<4xf64>)
    attributes {no_inline} {
  %c1 = arith.constant 1 : index
  %xs = vector.broadcast %x : f32 to vector<4xf32>
  %ys = vector.broadcast %y : f64 to vector<4xf64>
  %minus_xs = arith.negf %xs : vector<4xf32>
  %minus_ys = arith.negf %ys : vector<4xf64>
  %a = vector.load %s[%c1] : memref<9xf32>, vector<4xf32>
  %below_a = arith.cmpf olt, %xs, %a : vector<4xf32>
  %p = arith.select %below_a, %xs, %minus_xs : vector<4xi1>, vector<4xf32>
  %b = vector.load %d[%c1] : memref<9xf64>, vector<4xf64>
  %below_b = arith.cmpf olt, %ys, %b : vector<4xf64>
  %q = arith.select %below_b, %ys, %minus_ys : vector<4xi1>, vector<4xf64>
  return %p, %q : vector<4xf32>, vector<4xf64>
}

func.func @main() {
  %s = memref.get_global @singles : memref<9xf32>
  %d = memref.get_global @doubles : memref<9xf64>
  %x = arith.constant 3.0 : f32
  %y = arith.constant 6.0 : f64
  %p, %q = call @compare(%s, %d, %x, %y) : (memref<9xf32>, memref<9xf64>, f32, f64) -> (vector<4xf32>, vector<4xf64>)
  vector.print %p : vector<4xf32>
  // OUT: ( -3, 3, -3, 3 )
  vector.print %q : vector<4xf64>
  // OUT: ( -6, -6, -6, 6 )
  return
}
