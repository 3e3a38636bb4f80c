// Casts between integers, indices and floats respect the sign that they are told to.

func.func private @show(%x: i16) attributes {no_inline} {
  %extsi = arith.extsi %x : i16 to i32
  vector.print %extsi : i32
  %extui = arith.extui %x : i16 to i32
  vector.print %extui : i32
  %trunci = arith.trunci %x : i16 to i8
  vector.print %trunci : i8
  %index_castui = arith.index_castui %x : i16 to index
  vector.print %index_castui : index
  %sitofp = arith.sitofp %x : i16 to f32
  vector.print %sitofp : f32
  %uitofp = arith.uitofp %x : i16 to f64
  vector.print %uitofp : f64
  %bitcast = arith.bitcast %x : i16 to f16
  vector.print %bitcast : f16
  %index = arith.index_cast %x : i16 to index
  %wide = builtin.unrealized_conversion_cast %index : index to i64
  vector.print %wide : i64
  return
}

func.func @main() {
  %x0 = arith.constant -15000 : i16
  call @show(%x0) : (i16) -> ()
  return
}

// OUT: -15000
// OUT: 50536
// OUT: 104
// OUT: 50536
// OUT: -15000
// OUT: 50536
// OUT: -5.40625
// OUT: -15000
