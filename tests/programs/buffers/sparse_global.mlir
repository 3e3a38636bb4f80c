memref.global "private" constant @table : memref<3x2xi32> = sparse<[[0, 1], [2, 0]], [5, -7]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %table = memref.get_global @table : memref<3x2xi32>
  %flat = memref.collapse_shape %table [[0, 1]] : memref<3x2xi32> into memref<6xi32>
  %all = vector.load %flat[%c0] : memref<6xi32>, vector<6xi32>
  // OUT: ( 0, 5, 0, 0, -7, 0 )
  vector.print %all : vector<6xi32>
  return
}
