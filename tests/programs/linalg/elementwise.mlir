// Each named elementwise op.
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %zero_f = arith.constant 0.0 : f32
  %x = arith.constant dense<[0.25, 4.0, 2.5]> : tensor<3xf32>
  %y = arith.constant dense<[-1.5, 0.5, 2.0]> : tensor<3xf32>
  %i = arith.constant dense<[-7, 7, 9]> : tensor<3xi32>
  %j = arith.constant dense<[2, 2, 4]> : tensor<3xi32>
  %which = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %floats = tensor.empty() : tensor<3xf32>
  %integers = tensor.empty() : tensor<3xi32>

  %exp = linalg.exp ins(%x : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %exp_v = vector.transfer_read %exp[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %exp_v : vector<3xf32>
  // OUT: ( 1.28403, 54.5981, 12.1825 )

  %log = linalg.log ins(%x : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %log_v = vector.transfer_read %log[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %log_v : vector<3xf32>
  // OUT: ( -1.38629, 1.38629, 0.916291 )

  %sqrt = linalg.sqrt ins(%x : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %sqrt_v = vector.transfer_read %sqrt[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %sqrt_v : vector<3xf32>
  // OUT: ( 0.5, 2, 1.58114 )

  %rsqrt = linalg.rsqrt ins(%x : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %rsqrt_v = vector.transfer_read %rsqrt[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %rsqrt_v : vector<3xf32>
  // OUT: ( 2, 0.5, 0.632456 )

  %reciprocal = linalg.reciprocal ins(%x : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %reciprocal_v = vector.transfer_read %reciprocal[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %reciprocal_v : vector<3xf32>
  // OUT: ( 4, 0.25, 0.4 )

  %abs = linalg.abs ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %abs_v = vector.transfer_read %abs[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %abs_v : vector<3xf32>
  // OUT: ( 1.5, 0.5, 2 )

  %ceil = linalg.ceil ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %ceil_v = vector.transfer_read %ceil[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %ceil_v : vector<3xf32>
  // OUT: ( -1, 1, 2 )

  %floor = linalg.floor ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %floor_v = vector.transfer_read %floor[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %floor_v : vector<3xf32>
  // OUT: ( -2, 0, 2 )

  %negf = linalg.negf ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %negf_v = vector.transfer_read %negf[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %negf_v : vector<3xf32>
  // OUT: ( 1.5, -0.5, -2 )

  %round = linalg.round ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %round_v = vector.transfer_read %round[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %round_v : vector<3xf32>
  // OUT: ( -2, 1, 2 )

  %square = linalg.square ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %square_v = vector.transfer_read %square[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %square_v : vector<3xf32>
  // OUT: ( 2.25, 0.25, 4 )

  %tanh = linalg.tanh ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %tanh_v = vector.transfer_read %tanh[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %tanh_v : vector<3xf32>
  // OUT: ( -0.905148, 0.462117, 0.964028 )

  %erf = linalg.erf ins(%y : tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %erf_v = vector.transfer_read %erf[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %erf_v : vector<3xf32>
  // OUT: ( -0.966105, 0.5205, 0.995322 )

  %add = linalg.add ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %add_v = vector.transfer_read %add[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %add_v : vector<3xf32>
  // OUT: ( -1.25, 4.5, 4.5 )

  %sub = linalg.sub ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %sub_v = vector.transfer_read %sub[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %sub_v : vector<3xf32>
  // OUT: ( 1.75, 3.5, 0.5 )

  %mul = linalg.mul ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %mul_v = vector.transfer_read %mul[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %mul_v : vector<3xf32>
  // OUT: ( -0.375, 2, 5 )

  %max = linalg.max ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %max_v = vector.transfer_read %max[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %max_v : vector<3xf32>
  // OUT: ( 0.25, 4, 2.5 )

  %min = linalg.min ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %min_v = vector.transfer_read %min[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %min_v : vector<3xf32>
  // OUT: ( -1.5, 0.5, 2 )

  %powf = linalg.powf ins(%x, %y : tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %powf_v = vector.transfer_read %powf[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %powf_v : vector<3xf32>
  // OUT: ( 8, 2, 6.25 )

  %div = linalg.div ins(%i, %j : tensor<3xi32>, tensor<3xi32>) outs(%integers : tensor<3xi32>) -> tensor<3xi32>
  %div_v = vector.transfer_read %div[%c0], %zero : tensor<3xi32>, vector<3xi32>
  vector.print %div_v : vector<3xi32>
  // OUT: ( -3, 3, 2 )

  %div_unsigned = linalg.div_unsigned ins(%i, %j : tensor<3xi32>, tensor<3xi32>) outs(%integers : tensor<3xi32>) -> tensor<3xi32>
  %div_unsigned_v = vector.transfer_read %div_unsigned[%c0], %zero : tensor<3xi32>, vector<3xi32>
  vector.print %div_unsigned_v : vector<3xi32>
  // OUT: ( 2147483644, 3, 2 )

  %select = linalg.select ins(%which, %x, %y : tensor<3xi1>, tensor<3xf32>, tensor<3xf32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %select_v = vector.transfer_read %select[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %select_v : vector<3xf32>
  // OUT: ( 0.25, 0.5, 2.5 )

  %copy = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%i : tensor<3xi32>) outs(%floats : tensor<3xf32>) -> tensor<3xf32>
  %copy_v = vector.transfer_read %copy[%c0], %zero_f : tensor<3xf32>, vector<3xf32>
  vector.print %copy_v : vector<3xf32>
  // OUT: ( 4.29497e+09, 7, 9 )
  return
}
