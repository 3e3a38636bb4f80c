// Scaling conversions take only the exponent of their scale.

func.func private @show(%x: f32, %y: f32) attributes {no_inline} {
  %small = arith.scaling_truncf %x, %y : f32, f32 to f4E2M1FN
  %stored = arith.extf %small : f4E2M1FN to f32
  vector.print %stored : f32
  %back = arith.scaling_extf %small, %y : f4E2M1FN, f32 to f32
  vector.print %back : f32
  return
}

func.func @main() {
  %x0 = arith.constant -23.0 : f32
  %y0 = arith.constant 8.0 : f32
  call @show(%x0, %y0) : (f32, f32) -> ()
  return
}

// OUT: -3
// OUT: -24
// NOT AHEAD OF TIME
