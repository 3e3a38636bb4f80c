// Affine division rounds down or up, and a modulus is never negative, whatever the divisor's form.

func.func private @print(%x: index) {
  %signed = arith.index_cast %x : index to i64
  vector.print %signed : i64
  return
}

func.func private @show(%x: index, %n: index) attributes {no_inline} {
  %0 = affine.apply affine_map<(d) -> (d floordiv 4 * 100 + d ceildiv 4 * 10 + d mod 4)>(%x)
  %1 = affine.apply affine_map<(d) -> (d floordiv 3 * 100 + d ceildiv 3 * 10 + d mod 3)>(%x)
  %2 = affine.apply affine_map<(d)[s] -> (d floordiv s * 100 + d ceildiv s * 10 + d mod s)>(%x)[%n]
  %3 = affine.min affine_map<(d)[s] -> (d, s, 0)>(%x)[%n]
  %4 = affine.max affine_map<(d)[s] -> (-d, s)>(%x)[%n]
  %row, %column = affine.delinearize_index %x into (%n) : index, index
  %5 = affine.linearize_index [%column, %row, %column] by (9, 100, 10) : index
  call @print(%0) : (index) -> ()
  call @print(%1) : (index) -> ()
  call @print(%2) : (index) -> ()
  call @print(%3) : (index) -> ()
  call @print(%4) : (index) -> ()
  call @print(%5) : (index) -> ()
  return
}

func.func @main() {
  %x = arith.constant -7 : index
  %n = arith.constant 5 : index
  call @show(%x, %n) : (index, index) -> ()
  return
}

// OUT: -209
// OUT: -318
// OUT: -207
// OUT: -7
// OUT: 7
// OUT: 2983
