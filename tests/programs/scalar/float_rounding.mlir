// The roundings to a whole number differ on halves, and keep the sign of zero.

func.func private @show(%x: f32) attributes {no_inline} {
  %ceil = math.ceil %x : f32
  vector.print %ceil : f32
  %floor = math.floor %x : f32
  vector.print %floor : f32
  %round = math.round %x : f32
  vector.print %round : f32
  %roundeven = math.roundeven %x : f32
  vector.print %roundeven : f32
  %trunc = math.trunc %x : f32
  vector.print %trunc : f32
  %absf = math.absf %x : f32
  vector.print %absf : f32
  return
}

func.func @main() {
  %x0 = arith.constant 2.5 : f32
  call @show(%x0) : (f32) -> ()
  %x1 = arith.constant -0.5 : f32
  call @show(%x1) : (f32) -> ()
  return
}

// OUT: 3
// OUT: 2
// OUT: 3
// OUT: 2
// OUT: 2
// OUT: 2.5
// OUT: -0
// OUT: -1
// OUT: -1
// OUT: -0
// OUT: -0
// OUT: 0.5
