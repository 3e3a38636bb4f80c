// A loop stops before its index would wrap around, and compares as it is told to.

func.func private @count(%from: i8, %to: i8, %step: i8) attributes {no_inline} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %signed = scf.for %i = %from to %to step %step iter_args(%n = %zero) -> i32 : i8 {
    %next = arith.addi %n, %one : i32
    scf.yield %next : i32
  }
  %unsigned = scf.for unsigned %i = %from to %to step %step iter_args(%n = %zero) -> i32 : i8 {
    %next = arith.addi %n, %one : i32
    scf.yield %next : i32
  }
  vector.print %signed : i32
  vector.print %unsigned : i32
  return
}

func.func @main() {
  %c10 = arith.constant 10 : i8
  %c50 = arith.constant 50 : i8
  %c127 = arith.constant 127 : i8
  %c250 = arith.constant 250 : i8
  call @count(%c10, %c127, %c50) : (i8, i8, i8) -> ()
  call @count(%c10, %c250, %c50) : (i8, i8, i8) -> ()
  return
}

// OUT: 3
// OUT: 3
// OUT: 0
// OUT: 5
