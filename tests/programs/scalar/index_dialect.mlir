// The index dialect computes on 64 bits.

func.func private @show(%x: index, %y: index) attributes {no_inline} {
  %add = index.add %x, %y
  %add_i = index.casts %add : index to i64
  vector.print %add_i : i64
  %sub = index.sub %x, %y
  %sub_i = index.casts %sub : index to i64
  vector.print %sub_i : i64
  %mul = index.mul %x, %y
  %mul_i = index.casts %mul : index to i64
  vector.print %mul_i : i64
  %divs = index.divs %x, %y
  %divs_i = index.casts %divs : index to i64
  vector.print %divs_i : i64
  %divu = index.divu %x, %y
  %divu_i = index.casts %divu : index to i64
  vector.print %divu_i : i64
  %ceildivs = index.ceildivs %x, %y
  %ceildivs_i = index.casts %ceildivs : index to i64
  vector.print %ceildivs_i : i64
  %ceildivu = index.ceildivu %x, %y
  %ceildivu_i = index.casts %ceildivu : index to i64
  vector.print %ceildivu_i : i64
  %floordivs = index.floordivs %x, %y
  %floordivs_i = index.casts %floordivs : index to i64
  vector.print %floordivs_i : i64
  %rems = index.rems %x, %y
  %rems_i = index.casts %rems : index to i64
  vector.print %rems_i : i64
  %remu = index.remu %x, %y
  %remu_i = index.casts %remu : index to i64
  vector.print %remu_i : i64
  %maxs = index.maxs %x, %y
  %maxs_i = index.casts %maxs : index to i64
  vector.print %maxs_i : i64
  %maxu = index.maxu %x, %y
  %maxu_i = index.casts %maxu : index to i64
  vector.print %maxu_i : i64
  %mins = index.mins %x, %y
  %mins_i = index.casts %mins : index to i64
  vector.print %mins_i : i64
  %minu = index.minu %x, %y
  %minu_i = index.casts %minu : index to i64
  vector.print %minu_i : i64
  %shl = index.shl %x, %y
  %shl_i = index.casts %shl : index to i64
  vector.print %shl_i : i64
  %shrs = index.shrs %x, %y
  %shrs_i = index.casts %shrs : index to i64
  vector.print %shrs_i : i64
  %shru = index.shru %x, %y
  %shru_i = index.casts %shru : index to i64
  vector.print %shru_i : i64
  %and = index.and %x, %y
  %and_i = index.casts %and : index to i64
  vector.print %and_i : i64
  %or = index.or %x, %y
  %or_i = index.casts %or : index to i64
  vector.print %or_i : i64
  %xor = index.xor %x, %y
  %xor_i = index.casts %xor : index to i64
  vector.print %xor_i : i64
  %less = index.cmp slt(%x, %y)
  vector.print %less : i1
  %low = index.castu %x : index to i8
  vector.print %low : i8
  %width = index.sizeof
  vector.print %width : index
  %five = index.constant 5
  vector.print %five : index
  %yes = index.bool.constant true
  vector.print %yes : i1
  return
}

func.func @main() {
  %x0 = arith.constant -22 : index
  %y0 = arith.constant 4 : index
  call @show(%x0, %y0) : (index, index) -> ()
  return
}

// OUT: -18
// OUT: -26
// OUT: -88
// OUT: -5
// OUT: 4611686018427387898
// OUT: -5
// OUT: 4611686018427387899
// OUT: -6
// OUT: -2
// OUT: 2
// OUT: 4
// OUT: -22
// OUT: -22
// OUT: 4
// OUT: -352
// OUT: -2
// OUT: 1152921504606846974
// OUT: 0
// OUT: -18
// OUT: -18
// OUT: 1
// OUT: -22
// OUT: 64
// OUT: 5
// OUT: 1
