// Products, reductions and scans, with and without masks.
func.func private @combine(%a: vector<2x3xf32>, %r: vector<3xf32>, %w: vector<2xf32>, %s: f32, %n: index) attributes {no_inline} {
  %fma = vector.fma %r, %r, %r : vector<3xf32>
  vector.print %fma : vector<3xf32>
  // OUT: ( 6, -0.25, 72 )
  %sum = vector.reduction <add>, %r, %s : vector<3xf32> into f32
  vector.print %sum : f32
  // OUT: 4.75
  %tree = vector.reduction <mul>, %r fastmath<reassoc> : vector<3xf32> into f32
  vector.print %tree : f32
  // OUT: 12
  %least = vector.multi_reduction <minimumf>, %a, %w [1] : vector<2x3xf32> to vector<2xf32>
  vector.print %least : vector<2xf32>
  // OUT: ( -2, 4.5 )
  %all = vector.multi_reduction <add>, %a, %s [0, 1] : vector<2x3xf32> to f32
  vector.print %all : f32
  // OUT: 17.75
  %outer = vector.outerproduct %w, %r, %a : vector<2xf32>, vector<3xf32>
  vector.print %outer : vector<2x3xf32>
  // OUT: ( ( -5, -3, 19 ), ( -16.5, 1.5, 62 ) )
  %scaled = vector.outerproduct %r, %s : vector<3xf32>, f32
  vector.print %scaled : vector<3xf32>
  // OUT: ( -0.75, -0.125, 2 )
  %product = vector.contract {
    indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } %a, %r, %w : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
  vector.print %product : vector<2xf32>
  // OUT: ( 24, 39 )
  %scanned, %last = vector.scan <add>, %a, %w {inclusive = false, reduction_dim = 1} : vector<2x3xf32>, vector<2xf32>
  vector.print %scanned : vector<2x3xf32>
  // OUT: ( ( 2, 3, 1 ), ( 7, 11.5, 16.5 ) )
  vector.print %last : vector<2xf32>
  // OUT: ( 1, 16.5 )
  %mask = vector.create_mask %n : vector<3xi1>
  %masked = vector.mask %mask { vector.reduction <maximumf>, %r : vector<3xf32> into f32 } : vector<3xi1> -> f32
  vector.print %masked : f32
  // OUT: -0.5
  return
}

func.func @main() {
  %a = arith.constant dense<[[1.0, -2.0, 3.0], [4.5, 5.0, 6.0]]> : vector<2x3xf32>
  %r = arith.constant dense<[-3.0, -0.5, 8.0]> : vector<3xf32>
  %w = arith.constant dense<[2.0, 7.0]> : vector<2xf32>
  %s = arith.constant 0.25 : f32
  %n = arith.constant 2 : index
  func.call @combine(%a, %r, %w, %s, %n) : (vector<2x3xf32>, vector<3xf32>, vector<2xf32>, f32, index) -> ()
  return
}
