// Buffers of vectors and of complex numbers, and layouts that are not row-major.
memref.global "private" @numbers : memref<3xcomplex<f32>> = dense<(1.0, 2.0)>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %numbers = memref.get_global @numbers : memref<3xcomplex<f32>>
  %z = memref.load %numbers[%c2] : memref<3xcomplex<f32>>
  %square = complex.mul %z, %z : complex<f32>
  memref.store %square, %numbers[%c1] : memref<3xcomplex<f32>>
  %parts = rt.scalars %numbers : memref<3xcomplex<f32>>
  %imaginary = memref.load %parts[%c1, %c1] : memref<3x2xf32>
  vector.print %imaginary : f32
  // OUT: 4
  %rows = memref.alloca() : memref<2xvector<3xi32>>
  %row = arith.constant dense<[4, 5, 6]> : vector<3xi32>
  memref.store %row, %rows[%c1] : memref<2xvector<3xi32>>
  %read = memref.load %rows[%c1] : memref<2xvector<3xi32>>
  vector.print %read : vector<3xi32>
  // OUT: ( 4, 5, 6 )
  %seven = arith.constant 7 : i32
  %tiled = memref.alloca() : memref<4x4xi32, affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>>
  memref.store %seven, %tiled[%c2, %c1] : memref<4x4xi32, affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>>
  %x = memref.load %tiled[%c2, %c1] : memref<4x4xi32, affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>>
  %spread = memref.alloc()[%c2, %c2] : memref<3xi32, strided<[?], offset: ?>>
  memref.store %x, %spread[%c2] : memref<3xi32, strided<[?], offset: ?>>
  %y = memref.load %spread[%c2] : memref<3xi32, strided<[?], offset: ?>>
  vector.print %y : i32
  // OUT: 7
  memref.dealloc %spread : memref<3xi32, strided<[?], offset: ?>>
  return
}
