// A narrowing conversion rounds in the direction that it names.

func.func private @show(%x: f32) attributes {no_inline} {
  %to_nearest_even = arith.truncf %x to_nearest_even : f32 to f16
  vector.print %to_nearest_even : f16
  %downward = arith.truncf %x downward : f32 to f16
  vector.print %downward : f16
  %upward = arith.truncf %x upward : f32 to f16
  vector.print %upward : f16
  %toward_zero = arith.truncf %x toward_zero : f32 to f16
  vector.print %toward_zero : f16
  %to_nearest_away = arith.truncf %x to_nearest_away : f32 to f16
  vector.print %to_nearest_away : f16
  return
}

func.func @main() {
  %x0 = arith.constant 2049.0 : f32
  call @show(%x0) : (f32) -> ()
  %x1 = arith.constant -70000.0 : f32
  call @show(%x1) : (f32) -> ()
  return
}

// OUT: 2048
// OUT: 2048
// OUT: 2050
// OUT: 2048
// OUT: 2050
// OUT: -inf
// OUT: -inf
// OUT: -65504
// OUT: -65504
// OUT: -inf
// NOT AHEAD OF TIME
