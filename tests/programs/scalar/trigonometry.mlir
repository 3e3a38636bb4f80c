// Circular and hyperbolic functions, and their inverses.

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %sin = math.sin %x : f64
  vector.print %sin : f64
  %cos = math.cos %x : f64
  vector.print %cos : f64
  %tan = math.tan %x : f64
  vector.print %tan : f64
  %asin = math.asin %x : f64
  vector.print %asin : f64
  %acos = math.acos %x : f64
  vector.print %acos : f64
  %atan = math.atan %x : f64
  vector.print %atan : f64
  %sinh = math.sinh %x : f64
  vector.print %sinh : f64
  %cosh = math.cosh %x : f64
  vector.print %cosh : f64
  %tanh = math.tanh %x : f64
  vector.print %tanh : f64
  %asinh = math.asinh %x : f64
  vector.print %asinh : f64
  %atanh = math.atanh %x : f64
  vector.print %atanh : f64
  %acosh = math.acosh %y : f64
  vector.print %acosh : f64
  %atan2 = math.atan2 %x, %y : f64
  vector.print %atan2 : f64
  %sine, %cosine = math.sincos %y : f64
  vector.print %sine : f64
  vector.print %cosine : f64
  return
}

func.func @main() {
  %x0 = arith.constant -0.25 : f64
  %y0 = arith.constant 3.0 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  return
}

// OUT: -0.247404
// OUT: 0.968912
// OUT: -0.255342
// OUT: -0.25268
// OUT: 1.82348
// OUT: -0.244979
// OUT: -0.252612
// OUT: 1.03141
// OUT: -0.244919
// OUT: -0.247466
// OUT: -0.255413
// OUT: 1.76275
// OUT: -0.0831412
// OUT: 0.14112
// OUT: -0.989992
