// A negative power of an integer is zero, unless the base is 1 or -1.

func.func private @show(%x: i32, %y: i32) attributes {no_inline} {
  %ipowi = math.ipowi %x, %y : i32
  vector.print %ipowi : i32
  return
}

func.func @main() {
  %x0 = arith.constant 3 : i32
  %y0 = arith.constant 5 : i32
  call @show(%x0, %y0) : (i32, i32) -> ()
  %x1 = arith.constant 2 : i32
  %y1 = arith.constant -1 : i32
  call @show(%x1, %y1) : (i32, i32) -> ()
  %x2 = arith.constant -1 : i32
  %y2 = arith.constant -3 : i32
  call @show(%x2, %y2) : (i32, i32) -> ()
  %x3 = arith.constant 0 : i32
  %y3 = arith.constant 0 : i32
  call @show(%x3, %y3) : (i32, i32) -> ()
  return
}

// OUT: 243
// OUT: 0
// OUT: -1
// OUT: 1
