// Only the lanes that the mask keeps must be inside the row.
func.func private @read(%rows: memref<2x4xi32>, %mask: vector<4xi1>) -> vector<4xi32> attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %padding = arith.constant -1 : i32
  // ERROR: out of bounds
  %lanes = vector.transfer_read %rows[%c0, %c1], %padding, %mask {in_bounds = [true]} : memref<2x4xi32>, vector<4xi32>
  return %lanes : vector<4xi32>
}

memref.global "private" constant @data : memref<2x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7]]>

func.func @main() {
  %data = memref.get_global @data : memref<2x4xi32>
  %early = arith.constant dense<[true, false, true, false]> : vector<4xi1>
  %inside = func.call @read(%data, %early) : (memref<2x4xi32>, vector<4xi1>) -> vector<4xi32>
  // OUT: ( 1, -1, 3, -1 )
  vector.print %inside : vector<4xi32>
  %late = arith.constant dense<[false, true, false, true]> : vector<4xi1>
  %outside = func.call @read(%data, %late) : (memref<2x4xi32>, vector<4xi1>) -> vector<4xi32>
  vector.print %outside : vector<4xi32>
  return
}
