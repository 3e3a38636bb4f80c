// Minima and maxima differ on NaN, and order the two zeros.

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %maximumf = arith.maximumf %x, %y : f64
  vector.print %maximumf : f64
  %minimumf = arith.minimumf %x, %y : f64
  vector.print %minimumf : f64
  %one = arith.constant 1.0 : f64
  %maxnumf = arith.maxnumf %x, %one : f64
  vector.print %maxnumf : f64
  %minnumf = arith.minnumf %one, %x : f64
  vector.print %minnumf : f64
  return
}

func.func @main() {
  %x0 = arith.constant 0x7FF8000000000000 : f64
  %y0 = arith.constant 2.0 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  %x1 = arith.constant -0.0 : f64
  %y1 = arith.constant 0.0 : f64
  call @show(%x1, %y1) : (f64, f64) -> ()
  return
}

// OUT: nan
// OUT: nan
// OUT: 1
// OUT: 1
// OUT: 0
// OUT: -0
// OUT: 1
// OUT: -0
