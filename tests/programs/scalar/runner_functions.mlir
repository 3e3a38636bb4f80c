// The runner's printing functions need no library.

func.func private @printMemrefF32(tensor<*xf32>)
func.func private @printI64(i64)
func.func private @printComma()
func.func private @printNewline()
func.func private @rtclock() -> f64

func.func @main() {
  %start = call @rtclock() : () -> f64
  %matrix = arith.constant sparse<[[0, 1], [1, 0]], [1.5, -2.0]> : tensor<2x2xf32>
  %any = tensor.cast %matrix : tensor<2x2xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  %n = arith.constant -3 : i64
  call @printI64(%n) : (i64) -> ()
  call @printComma() : () -> ()
  call @printI64(%n) : (i64) -> ()
  call @printNewline() : () -> ()
  %has_begun = arith.cmpf ord, %start, %start : f64
  vector.print %has_begun : i1
  return
}

// OUT: Unranked Memref base@ = 0x0 rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data =
// OUT: [[0,   1.5],
// OUT:  [-2,   0]]
// OUT: -3, -3
// OUT: 1
