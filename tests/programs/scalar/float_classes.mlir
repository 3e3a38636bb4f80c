// NaN, an infinity, a denormal and a normal number.

func.func private @show(%x: f32) attributes {no_inline} {
  %isnan = math.isnan %x : f32
  vector.print %isnan : i1
  %isinf = math.isinf %x : f32
  vector.print %isinf : i1
  %isfinite = math.isfinite %x : f32
  vector.print %isfinite : i1
  %isnormal = math.isnormal %x : f32
  vector.print %isnormal : i1
  return
}

func.func @main() {
  %x0 = arith.constant 0x7FC00000 : f32
  call @show(%x0) : (f32) -> ()
  %x1 = arith.constant 0xFF800000 : f32
  call @show(%x1) : (f32) -> ()
  %x2 = arith.constant 0x00000001 : f32
  call @show(%x2) : (f32) -> ()
  %x3 = arith.constant 1.0 : f32
  call @show(%x3) : (f32) -> ()
  return
}

// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 0
// OUT: 0
// OUT: 0
// OUT: 1
// OUT: 1
