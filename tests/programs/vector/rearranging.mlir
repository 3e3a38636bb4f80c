// Each op that rearranges elements, on shapes that fit no machine vector.
func.func private @rearrange(%a: vector<2x3xi32>, %r: vector<5xi32>, %i: index) attributes {no_inline} {
  %spread = vector.broadcast %a : vector<2x3xi32> to vector<2x2x3xi32>
  vector.print %spread : vector<2x2x3xi32>
  // OUT: ( ( ( 1, 2, 3 ), ( 4, 5, 6 ) ), ( ( 1, 2, 3 ), ( 4, 5, 6 ) ) )
  %row = vector.extract %a[1] : vector<3xi32> from vector<2x3xi32>
  vector.print %row : vector<3xi32>
  // OUT: ( 4, 5, 6 )
  %one = vector.extract %r[%i] : i32 from vector<5xi32>
  vector.print %one : i32
  // OUT: -20
  %set = vector.insert %one, %a[1, %i] : i32 into vector<2x3xi32>
  vector.print %set : vector<2x3xi32>
  // OUT: ( ( 1, 2, 3 ), ( 4, -20, 6 ) )
  %shuffled = vector.shuffle %r, %row [7, 0, 5, 4] : vector<5xi32>, vector<3xi32>
  vector.print %shuffled : vector<4xi32>
  // OUT: ( 6, 10, 4, 70000 )
  %parts:3 = vector.to_elements %row : vector<3xi32>
  %listed = vector.from_elements %parts#2, %one, %parts#0, %parts#0 : vector<2x2xi32>
  vector.print %listed : vector<2x2xi32>
  // OUT: ( ( 6, -20 ), ( 4, 4 ) )
  %box = vector.extract_strided_slice %a {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]} : vector<2x3xi32> to vector<2x2xi32>
  vector.print %box : vector<2x2xi32>
  // OUT: ( ( 2, 3 ), ( 5, 6 ) )
  %patched = vector.insert_strided_slice %row, %r {offsets = [1], strides = [1]} : vector<3xi32> into vector<5xi32>
  vector.print %patched : vector<5xi32>
  // OUT: ( 10, 4, 5, 6, 70000 )
  %cast = vector.shape_cast %a : vector<2x3xi32> to vector<3x2xi32>
  vector.print %cast : vector<3x2xi32>
  // OUT: ( ( 1, 2 ), ( 3, 4 ), ( 5, 6 ) )
  %turned = vector.transpose %a, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  vector.print %turned : vector<3x2xi32>
  // OUT: ( ( 1, 4 ), ( 2, 5 ), ( 3, 6 ) )
  %woven = vector.interleave %r, %patched : vector<5xi32> -> vector<10xi32>
  vector.print %woven : vector<10xi32>
  // OUT: ( 10, 10, -20, 4, 30, 5, 40, 6, 70000, 70000 )
  %even, %odd = vector.deinterleave %shuffled : vector<4xi32> -> vector<2xi32>
  vector.print %even : vector<2xi32>
  // OUT: ( 6, 4 )
  vector.print %odd : vector<2xi32>
  // OUT: ( 10, 70000 )
  %halves = vector.bitcast %r : vector<5xi32> to vector<10xi16>
  vector.print %halves : vector<10xi16>
  // OUT: ( 10, 0, -20, -1, 30, 0, 40, 0, 4464, 1 )
  %doubles = vector.bitcast %box : vector<2x2xi32> to vector<2x1xi64>
  vector.print %doubles : vector<2x1xi64>
  // OUT: ( ( 12884901890 ), ( 25769803781 ) )
  %steps = vector.step : vector<5xindex>
  vector.print %steps : vector<5xindex>
  // OUT: ( 0, 1, 2, 3, 4 )
  %made = vector.create_mask %i, %i : vector<2x3xi1>
  vector.print %made : vector<2x3xi1>
  // OUT: ( ( 1, 0, 0 ), ( 0, 0, 0 ) )
  %fixed = vector.constant_mask [2, 1] : vector<2x3xi1>
  vector.print %fixed : vector<2x3xi1>
  // OUT: ( ( 1, 0, 0 ), ( 1, 0, 0 ) )
  return
}

func.func @main() {
  %a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>
  %r = arith.constant dense<[10, -20, 30, 40, 70000]> : vector<5xi32>
  %i = arith.constant 1 : index
  func.call @rearrange(%a, %r, %i) : (vector<2x3xi32>, vector<5xi32>, index) -> ()
  return
}
