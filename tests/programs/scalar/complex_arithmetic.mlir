// Arithmetic on complex numbers.

func.func private @print(%z: complex<f64>) attributes {no_inline} {
  %re = complex.re %z : complex<f64>
  %im = complex.im %z : complex<f64>
  vector.print %re : f64
  vector.print %im : f64
  return
}

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %z = complex.create %x, %y : complex<f64>
  %w = complex.constant [0.5, -2.0] : complex<f64>
  %add = complex.add %z, %w : complex<f64>
  call @print(%add) : (complex<f64>) -> ()
  %sub = complex.sub %z, %w : complex<f64>
  call @print(%sub) : (complex<f64>) -> ()
  %mul = complex.mul %z, %w : complex<f64>
  call @print(%mul) : (complex<f64>) -> ()
  %div = complex.div %z, %w : complex<f64>
  call @print(%div) : (complex<f64>) -> ()
  %pow = complex.pow %z, %w : complex<f64>
  call @print(%pow) : (complex<f64>) -> ()
  %atan2 = complex.atan2 %z, %w : complex<f64>
  call @print(%atan2) : (complex<f64>) -> ()
  %neg = complex.neg %z : complex<f64>
  call @print(%neg) : (complex<f64>) -> ()
  %conj = complex.conj %z : complex<f64>
  call @print(%conj) : (complex<f64>) -> ()
  %sign = complex.sign %z : complex<f64>
  call @print(%sign) : (complex<f64>) -> ()
  %three = arith.constant 3 : i32
  %powi = complex.powi %z, %three : complex<f64>, i32
  call @print(%powi) : (complex<f64>) -> ()
  %abs = complex.abs %z : complex<f64>
  vector.print %abs : f64
  %angle = complex.angle %z : complex<f64>
  vector.print %angle : f64
  %eq = complex.eq %z, %conj : complex<f64>
  vector.print %eq : i1
  %neq = complex.neq %z, %conj : complex<f64>
  vector.print %neq : i1
  return
}

func.func @main() {
  %x0 = arith.constant -3.0 : f64
  %y0 = arith.constant 4.0 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  return
}

// OUT: -2.5
// OUT: 2
// OUT: -3.5
// OUT: 6
// OUT: 6.5
// OUT: 8
// OUT: -2.23529
// OUT: -0.941176
// OUT: -96.5053
// OUT: -160.656
// OUT: -1.2001
// OUT: -0.140324
// OUT: 3
// OUT: -4
// OUT: -3
// OUT: -4
// OUT: -0.6
// OUT: 0.8
// OUT: 117
// OUT: 44
// OUT: 5
// OUT: 2.2143
// OUT: 0
// OUT: 1
