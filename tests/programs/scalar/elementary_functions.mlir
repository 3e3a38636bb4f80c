// Exponentials, logarithms and roots.

func.func private @show(%x: f64, %y: f64) attributes {no_inline} {
  %exp = math.exp %x : f64
  vector.print %exp : f64
  %exp2 = math.exp2 %x : f64
  vector.print %exp2 : f64
  %expm1 = math.expm1 %x : f64
  vector.print %expm1 : f64
  %log = math.log %x : f64
  vector.print %log : f64
  %log2 = math.log2 %x : f64
  vector.print %log2 : f64
  %log10 = math.log10 %x : f64
  vector.print %log10 : f64
  %log1p = math.log1p %x : f64
  vector.print %log1p : f64
  %sqrt = math.sqrt %x : f64
  vector.print %sqrt : f64
  %rsqrt = math.rsqrt %x : f64
  vector.print %rsqrt : f64
  %cbrt = math.cbrt %x : f64
  vector.print %cbrt : f64
  %erf = math.erf %x : f64
  vector.print %erf : f64
  %erfc = math.erfc %x : f64
  vector.print %erfc : f64
  %powf = math.powf %x, %y : f64
  vector.print %powf : f64
  %copysign = math.copysign %x, %y : f64
  vector.print %copysign : f64
  %n = arith.fptosi %y : f64 to i32
  %fpowi = math.fpowi %x, %n : f64, i32
  vector.print %fpowi : f64
  %clampf = math.clampf %exp to [%y, %x] : f64
  vector.print %clampf : f64
  return
}

func.func @main() {
  %x0 = arith.constant 0.75 : f64
  %y0 = arith.constant -3.0 : f64
  call @show(%x0, %y0) : (f64, f64) -> ()
  return
}

// OUT: 2.117
// OUT: 1.68179
// OUT: 1.117
// OUT: -0.287682
// OUT: -0.415037
// OUT: -0.124939
// OUT: 0.559616
// OUT: 0.866025
// OUT: 1.1547
// OUT: 0.90856
// OUT: 0.711156
// OUT: 0.288844
// OUT: 2.37037
// OUT: -0.75
// OUT: 2.37037
// OUT: 0.75
