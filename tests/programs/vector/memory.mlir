// Each way to read and write a vector.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -1 : i32
  %start = arith.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : vector<3x4xi32>
  %new = arith.constant dense<[70, 80, 90]> : vector<3xi32>
  %mask = arith.constant dense<[true, false, true]> : vector<3xi1>
  %offsets = arith.constant dense<[5, 100, 0]> : vector<3xi32>
  %m = memref.alloc() : memref<3x4xi32>
  vector.transfer_write %start, %m[%c0, %c0] : vector<3x4xi32>, memref<3x4xi32>

  %loaded = vector.load %m[%c1, %c1] : memref<3x4xi32>, vector<3xi32>
  vector.print %loaded : vector<3xi32>
  // OUT: ( 5, 6, 7 )
  %masked = vector.maskedload %m[%c2, %c1], %mask, %new : memref<3x4xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %masked : vector<3xi32>
  // OUT: ( 9, 80, 11 )
  %gathered = vector.gather %m[%c0, %c1] [%offsets], %mask, %new : memref<3x4xi32>, vector<3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %gathered : vector<3xi32>
  // OUT: ( 6, 80, 1 )
  %expanded = vector.expandload %m[%c1, %c0], %mask, %new : memref<3x4xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %expanded : vector<3xi32>
  // OUT: ( 4, 80, 5 )
  %corner = vector.transfer_read %m[%c1, %c2], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x4xi32>, vector<3x3xi32>
  vector.print %corner : vector<3x3xi32>
  // OUT: ( ( 6, 10, -1 ), ( 7, 11, -1 ), ( -1, -1, -1 ) )
  %column = vector.transfer_read %m[%c0, %c1], %pad, %mask
    {permutation_map = affine_map<(i, j) -> (i, 0)>, in_bounds = [true, true]} : memref<3x4xi32>, vector<3x2xi32>
  vector.print %column : vector<3x2xi32>
  // OUT: ( ( 1, 1 ), ( -1, -1 ), ( 9, 9 ) )

  vector.store %new, %m[%c0, %c0] : memref<3x4xi32>, vector<3xi32>
  vector.maskedstore %m[%c1, %c0], %mask, %new : memref<3x4xi32>, vector<3xi1>, vector<3xi32>
  vector.compressstore %m[%c2, %c0], %mask, %new : memref<3x4xi32>, vector<3xi1>, vector<3xi32>
  vector.scatter %m[%c0, %c0] [%offsets], %mask, %loaded : memref<3x4xi32>, vector<3xi32>, vector<3xi1>, vector<3xi32>
  %c3 = arith.constant 3 : index
  vector.transfer_write %gathered, %m[%c1, %c3] {permutation_map = affine_map<(i, j) -> (i)>} : vector<3xi32>, memref<3x4xi32>
  %whole = vector.type_cast %m : memref<3x4xi32> to memref<vector<3x4xi32>>
  %end = memref.load %whole[] : memref<vector<3x4xi32>>
  vector.print %end : vector<3x4xi32>
  // OUT: ( ( 7, 80, 90, 3 ), ( 70, 5, 90, 6 ), ( 70, 90, 10, 80 ) )
  memref.dealloc %m : memref<3x4xi32>
  return
}
