// Scalable vectors, which have a scale of 1.
func.func private @swap_halves(%v: vector<[4]xf32>) -> vector<[4]xf32> attributes {no_inline} {
  %low = vector.scalable.extract %v[0] : vector<2xf32> from vector<[4]xf32>
  %high = vector.scalable.extract %v[2] : vector<2xf32> from vector<[4]xf32>
  %half = vector.scalable.insert %high, %v[0] : vector<2xf32> into vector<[4]xf32>
  %both = vector.scalable.insert %low, %half[2] : vector<2xf32> into vector<[4]xf32>
  return %both : vector<[4]xf32>
}

// A loop as it is written for any scale, with a masked tail.
func.func private @sum(%data: memref<?xf32>) -> f32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %size = memref.dim %data, %c0 : memref<?xf32>
  %scale = vector.vscale
  %step = arith.muli %scale, %c4 : index
  %zeros = arith.constant dense<0.0> : vector<[4]xf32>
  %sums = scf.for %i = %c0 to %size step %step iter_args(%so_far = %zeros) -> vector<[4]xf32> {
    %left = arith.subi %size, %i : index
    %mask = vector.create_mask %left : vector<[4]xi1>
    %v = vector.maskedload %data[%i], %mask, %zeros : memref<?xf32>, vector<[4]xi1>, vector<[4]xf32> into vector<[4]xf32>
    %new = arith.addf %so_far, %v : vector<[4]xf32>
    scf.yield %new : vector<[4]xf32>
  }
  %sum = vector.reduction <add>, %sums : vector<[4]xf32> into f32
  return %sum : f32
}

memref.global "private" constant @data : memref<6xf32> = dense<[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %scale = vector.vscale
  vector.print %scale : index
  // OUT: 1
  %data = memref.get_global @data : memref<6xf32>
  %first = vector.load %data[%c0] : memref<6xf32>, vector<[4]xf32>
  %swapped = call @swap_halves(%first) : (vector<[4]xf32>) -> vector<[4]xf32>
  vector.print %swapped : vector<[4]xf32>
  // OUT: ( 4, 8, 1, 2 )
  %any = memref.cast %data : memref<6xf32> to memref<?xf32>
  %sum = call @sum(%any) : (memref<?xf32>) -> f32
  vector.print %sum : f32
  // OUT: 63
  return
}
