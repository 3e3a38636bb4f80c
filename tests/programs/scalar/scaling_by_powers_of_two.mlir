func.func @main() {
  %x = arith.constant dense<[1.5, -3.0, 1.0, 1.0, 0.0]> : vector<5xf32>
  %exponents = arith.constant dense<[3.0, -1.5, 128.0, -149.0, 0x7F800000]> : vector<5xf32>
  %scaled = rt.scale %x, %exponents : vector<5xf32>
  // OUT: ( 12, -0.75, inf, 1.4013e-45, nan )
  vector.print %scaled : vector<5xf32>
  return
}
// NOT AHEAD OF TIME
