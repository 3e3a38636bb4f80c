// Euclid's algorithm: the carried values change places in each round.

func.func @main() {
  %zero = arith.constant 0 : i64
  %x = arith.constant 1071 : i64
  %y = arith.constant 462 : i64
  %unset = ub.poison : i64
  %divisor:2 = scf.while (%a = %x, %b = %y, %unused = %unset) : (i64, i64, i64) -> (i64, i64) {
    %goes_on = arith.cmpi ne, %b, %zero : i64
    scf.condition(%goes_on) %a, %b : i64, i64
  } do {
  ^bb0(%a: i64, %b: i64):
    %rest = arith.remui %a, %b : i64
    scf.yield %b, %rest, %a : i64, i64, i64
  }
  vector.print %divisor#0 : i64
  return
}

// OUT: 21
