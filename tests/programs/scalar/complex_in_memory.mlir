// Complex numbers pass through globals, buffers, loops and selects.

memref.global "private" constant @roots : memref<2xcomplex<f32>> = dense<[(0.0, 1.0), (2.0, -1.0)]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = complex.constant [1.0 : f32, 0.0 : f32] : complex<f32>
  %roots = memref.get_global @roots : memref<2xcomplex<f32>>
  %products = memref.alloc(%c2) : memref<?xcomplex<f32>>
  %last = scf.for %i = %c0 to %c2 step %c1 iter_args(%product = %one) -> complex<f32> {
    %root = memref.load %roots[%i] : memref<2xcomplex<f32>>
    %next = complex.mul %product, %root : complex<f32>
    memref.store %next, %products[%i] : memref<?xcomplex<f32>>
    scf.yield %next : complex<f32>
  }
  %stored = memref.load %products[%c1] : memref<?xcomplex<f32>>
  %same = complex.eq %stored, %last : complex<f32>
  %chosen = arith.select %same, %stored, %one : complex<f32>
  %bits = complex.bitcast %chosen : complex<f32> to i64
  vector.print %bits : i64
  %back = complex.bitcast %bits : i64 to complex<f32>
  %im = complex.im %back : complex<f32>
  vector.print %im : f32
  memref.dealloc %products : memref<?xcomplex<f32>>
  return
}

// OUT: 4611686019492741120
// OUT: 2
