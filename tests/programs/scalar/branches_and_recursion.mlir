// Fibonacci numbers, by a loop of blocks and by recursion.

func.func private @by_blocks(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  cf.br ^test(%n, %zero, %one : i32, i32, i32)
^test(%left: i32, %a: i32, %b: i32):
  %is_done = arith.cmpi eq, %left, %zero : i32
  %fewer = arith.subi %left, %one : i32
  %sum = arith.addi %a, %b : i32
  cf.cond_br %is_done, ^done, ^test(%fewer, %b, %sum : i32, i32, i32)
^done:
  return %a : i32
}

func.func private @by_recursion(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %is_small = arith.cmpi sle, %n, %one : i32
  %result = scf.if %is_small -> i32 {
    scf.yield %n : i32
  } else {
    %m = arith.subi %n, %one : i32
    %k = arith.subi %m, %one : i32
    %a = func.call @by_recursion(%m) : (i32) -> i32
    %b = func.call @by_recursion(%k) : (i32) -> i32
    %sum = arith.addi %a, %b : i32
    scf.yield %sum : i32
  }
  return %result : i32
}

func.func @main() {
  %n = arith.constant 12 : i32
  %a = call @by_blocks(%n) : (i32) -> i32
  %b = call @by_recursion(%n) : (i32) -> i32
  %agree = arith.cmpi eq, %a, %b : i32
  cf.assert %agree, "the two ways disagree"
  vector.print %a : i32
  return
}

// OUT: 144
