// A function is chosen at run time, passed on and called.

func.func private @double(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}

func.func private @square(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}

func.func private @apply(%f: (i32) -> i32, %x: i32) attributes {no_inline} {
  %y = call_indirect %f(%x) : (i32) -> i32
  vector.print %y : i32
  return
}

func.func @main() {
  %five = arith.constant 5 : i32
  %double = constant @double : (i32) -> i32
  %square = constant @square : (i32) -> i32
  call @apply(%square, %five) : ((i32) -> i32, i32) -> ()
  call @apply(%double, %five) : ((i32) -> i32, i32) -> ()
  return
}

// OUT: 25
// OUT: 10
