// The lanes past the view are still in the allocation, but the transfer promised not to need them.
func.func private @read(%view: memref<?xf32, strided<[1]>>, %at: index) -> vector<4xf32> attributes {no_inline} {
  %zero = arith.constant 0.0 : f32
  // ERROR: out of bounds
  %lanes = vector.transfer_read %view[%at], %zero {in_bounds = [true]} : memref<?xf32, strided<[1]>>, vector<4xf32>
  return %lanes : vector<4xf32>
}

memref.global "private" constant @data : memref<8xf32> = dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>

func.func @main() {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c6 = arith.constant 6 : index
  %data = memref.get_global @data : memref<8xf32>
  %view = memref.subview %data[0] [%c6] [1] : memref<8xf32> to memref<?xf32, strided<[1]>>
  %inside = func.call @read(%view, %c2) : (memref<?xf32, strided<[1]>>, index) -> vector<4xf32>
  // OUT: ( 2, 3, 4, 5 )
  vector.print %inside : vector<4xf32>
  %outside = func.call @read(%view, %c3) : (memref<?xf32, strided<[1]>>, index) -> vector<4xf32>
  vector.print %outside : vector<4xf32>
  return
}
