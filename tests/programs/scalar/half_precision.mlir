// Each op on a narrow float rounds its result to that type.

func.func private @show(%x: f32) attributes {no_inline} {
  %h = arith.truncf %x : f32 to f16
  %b = arith.truncf %x : f32 to bf16
  %h1 = arith.constant 1.0 : f16
  %b1 = arith.constant 1.0 : bf16
  %h2 = arith.addf %h, %h1 : f16
  %b2 = arith.addf %b, %b1 : bf16
  %h3 = arith.addf %h2, %h1 : f16
  vector.print %h3 : f16
  %b3 = arith.addf %b2, %b1 : bf16
  vector.print %b3 : bf16
  %root = math.sqrt %h : f16
  vector.print %root : f16
  %whole = arith.fptosi %b : bf16 to i32
  vector.print %whole : i32
  %back = arith.sitofp %whole : i32 to bf16
  vector.print %back : bf16
  return
}

func.func @main() {
  %x0 = arith.constant 2048.0 : f32
  call @show(%x0) : (f32) -> ()
  %x1 = arith.constant 257.0 : f32
  call @show(%x1) : (f32) -> ()
  return
}

// OUT: 2048
// OUT: 2048
// OUT: 45.25
// OUT: 2048
// OUT: 2048
// OUT: 259
// OUT: 256
// OUT: 16.0312
// OUT: 256
// OUT: 256
