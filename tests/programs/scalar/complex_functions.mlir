// Elementary functions of a complex number.

func.func private @print(%z: complex<f64>) attributes {no_inline} {
  %re = complex.re %z : complex<f64>
  %im = complex.im %z : complex<f64>
  vector.print %re : f64
  vector.print %im : f64
  return
}

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %z = complex.create %x, %y : complex<f64>
  %exp = complex.exp %z : complex<f64>
  call @print(%exp) : (complex<f64>) -> ()
  %expm1 = complex.expm1 %z : complex<f64>
  call @print(%expm1) : (complex<f64>) -> ()
  %log = complex.log %z : complex<f64>
  call @print(%log) : (complex<f64>) -> ()
  %log1p = complex.log1p %z : complex<f64>
  call @print(%log1p) : (complex<f64>) -> ()
  %sqrt = complex.sqrt %z : complex<f64>
  call @print(%sqrt) : (complex<f64>) -> ()
  %rsqrt = complex.rsqrt %z : complex<f64>
  call @print(%rsqrt) : (complex<f64>) -> ()
  %sin = complex.sin %z : complex<f64>
  call @print(%sin) : (complex<f64>) -> ()
  %cos = complex.cos %z : complex<f64>
  call @print(%cos) : (complex<f64>) -> ()
  %tan = complex.tan %z : complex<f64>
  call @print(%tan) : (complex<f64>) -> ()
  %tanh = complex.tanh %z : complex<f64>
  call @print(%tanh) : (complex<f64>) -> ()
  return
}

func.func @main() {
  %x0 = arith.constant -0.25 : f64
  %y0 = arith.constant 0.375 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  return
}

// OUT: 0.72468
// OUT: 0.285253
// OUT: -0.27532
// OUT: 0.285253
// OUT: -0.796967
// OUT: 2.1588
// OUT: -0.17611
// OUT: 0.463648
// OUT: 0.316776
// OUT: 0.591901
// OUT: 0.702863
// OUT: -1.31331
// OUT: -0.265004
// OUT: 0.371918
// OUT: 1.03784
// OUT: 0.0949663
// OUT: -0.220703
// OUT: 0.378553
// OUT: -0.280262
// OUT: 0.366607
