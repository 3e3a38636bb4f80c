// Division, magnitude and root do not overflow on the way.

func.func private @print(%z: complex<f64>) attributes {no_inline} {
  %re = complex.re %z : complex<f64>
  %im = complex.im %z : complex<f64>
  vector.print %re : f64
  vector.print %im : f64
  return
}

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %z = complex.create %x, %y : complex<f64>
  %w = complex.create %y, %x : complex<f64>
  %div = complex.div %z, %w : complex<f64>
  call @print(%div) : (complex<f64>) -> ()
  %sqrt = complex.sqrt %z : complex<f64>
  call @print(%sqrt) : (complex<f64>) -> ()
  %abs = complex.abs %z : complex<f64>
  vector.print %abs : f64
  return
}

func.func @main() {
  %x0 = arith.constant 3.0e300 : f64
  %y0 = arith.constant 4.0e300 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  %x1 = arith.constant -4.0 : f64
  %y1 = arith.constant 0.0 : f64
  call @show(%x1, %y1) : (f64, f64) -> ()
  return
}

// OUT: 0.96
// OUT: 0.28
// OUT: 2e+150
// OUT: 1e+150
// OUT: 5e+300
// OUT: -0
// OUT: -1
// OUT: 0
// OUT: 2
// OUT: 4
