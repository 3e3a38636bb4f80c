//! The Vulkan back end, against the interpreter. Each case runs as planned for the device at hand, and as planned for
//! hardware with buffers of a few kilobytes.

use std::io::Write;
use std::process::{Command, Stdio};

use tilery::{Array, Backend, Emit, Function, Module, Options, Type};

fn skip(reason: impl std::fmt::Display) {
    assert!(std::env::var_os("TILERY_SKIP_NOTHING").is_none(), "{reason}");
    // The test harness would hide `eprintln!`.
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

fn on_the_gpu(text: &str) -> Vec<Function> {
    if let Err(error) = tilery::vulkan_device() {
        skip(error);
        return Vec::new();
    }
    let options = |miniature| Options { backend: Backend::Vulkan, miniature, ..Options::default() };
    [1, 4096].map(|miniature| Module::parse(text).unwrap().compile(&options(miniature)).unwrap()).into()
}

/// Small whole numbers, so that sums are exact in any order.
fn numbers(shape: &[usize]) -> Array {
    let values: Vec<f32> = (0..shape.iter().product()).map(|at: usize| (at * at % 11) as f32 - 5.0).collect();
    Array::from_slice(shape, &values).unwrap()
}

/// Returns how many kernels the program has.
fn validate(text: &str) -> usize {
    let (artifact, mut module) =
        (Module::parse(text).unwrap().compile_ahead(&Options::default(), Emit::Spirv, None, true).unwrap(), Vec::new());
    artifact.write(&mut module).unwrap();
    match Command::new("spirv-val").args(["--target-env", "vulkan1.2", "-"]).stdin(Stdio::piped()).spawn() {
        Ok(mut validator) => {
            validator.stdin.take().unwrap().write_all(&module).unwrap();
            assert!(validator.wait().unwrap().success());
        }
        Err(error) => skip(format!("spirv-val: {error}")),
    }
    artifact.header().matches("workgroups:").count()
}

/// One compilation takes each list of inputs in turn. Floats may differ by `ulps`.
fn check(text: &str, calls: &[&[Array]], ulps: u128) {
    validate(text);
    let reference =
        Module::parse(text).unwrap().compile(&Options { backend: Backend::Interp, ..Options::default() }).unwrap();
    let functions = on_the_gpu(text);
    for inputs in calls {
        let expected = reference.call(inputs).unwrap();
        for (found, expected) in
            functions.iter().flat_map(|function| function.call(inputs).unwrap().into_iter().zip(&expected))
        {
            assert_eq!(found.shape(), expected.shape());
            let is_nan = |bits| expected.element().float_kind().is_some_and(|kind| kind.decode(bits).is_nan());
            for (at, a, b) in (0..found.len()).map(|at| (at, found.bits(at), expected.bits(at))) {
                assert!(
                    a.abs_diff(b) <= ulps || (is_nan(a) && is_nan(b)),
                    "element {at} has the bits {a:x}, not {b:x}"
                );
            }
        }
    }
}

#[test]
fn a_layer_of_dynamic_size_is_one_kernel() {
    let text = "
        func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x70xf32>, %c: tensor<?x70xf32>) -> tensor<?x70xf32> {
          %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x70xf32>) outs(%c : tensor<?x70xf32>) -> tensor<?x70xf32>
          %1 = linalg.map ins(%0 : tensor<?x70xf32>) outs(%c : tensor<?x70xf32>) (%x: f32, %old: f32) {
            %zero = arith.constant 0.0 : f32
            %is_positive = arith.cmpf ugt, %x, %zero : f32
            %y = arith.select %is_positive, %x, %zero : f32
            linalg.yield %y : f32
          }
          return %1 : tensor<?x70xf32>
        }";
    assert_eq!(validate(text), 1);
    let inputs = [(130, 21), (1, 1), (0, 5), (3, 0), (130, 21)]
        .map(|(m, k)| [numbers(&[m, k]), numbers(&[k, 70]), numbers(&[m, 70])]);
    check(text, &inputs.each_ref().map(|inputs| &inputs[..]), 0);
}

#[test]
fn a_padded_convolution() {
    let text = "
        func.func @main(%x: tensor<1x5x9x11xf32>, %w: tensor<18x5x3x3xf32>) -> tensor<1x18x9x11xf32> {
          %zero = arith.constant 0.0 : f32
          %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
          ^bb0(%n: index, %c: index, %i: index, %j: index):
            tensor.yield %zero : f32
          } : tensor<1x5x9x11xf32> to tensor<1x5x11x13xf32>
          %ones = arith.constant dense<1.0> : tensor<1x18x9x11xf32>
          %y = linalg.conv_2d_nchw_fchw ins(%padded, %w : tensor<1x5x11x13xf32>, tensor<18x5x3x3xf32>)
              outs(%ones : tensor<1x18x9x11xf32>) -> tensor<1x18x9x11xf32>
          return %y : tensor<1x18x9x11xf32>
        }";
    check(text, &[&[numbers(&[1, 5, 9, 11]), numbers(&[18, 5, 3, 3])]], 0);
}

/// A product of `element`s, which the program rounds its inputs to, summed in `f32` from -0 on.
fn product(element: &str, [m, k, n]: [usize; 3]) -> String {
    let [a, b, c] = [(m, k), (k, n), (m, n)].map(|(rows, columns)| format!("{rows}x{columns}"));
    let narrow = if element == "f32" { "bitcast" } else { "truncf" };
    format!(
        "func.func @main(%x: tensor<{a}xf32>, %y: tensor<{b}xf32>) -> tensor<{c}xf32> {{
           %a = arith.{narrow} %x : tensor<{a}xf32> to tensor<{a}x{element}>
           %b = arith.{narrow} %y : tensor<{b}xf32> to tensor<{b}x{element}>
           %start = arith.constant dense<-0.0> : tensor<{c}xf32>
           %c = linalg.matmul ins(%a, %b : tensor<{a}x{element}>, tensor<{b}x{element}>)
               outs(%start : tensor<{c}xf32>) -> tensor<{c}xf32>
           return %c : tensor<{c}xf32>
         }}"
    )
}

#[test]
fn workgroups_share_a_deep_product() {
    let text = product("f32", [9, 2_400, 13]);
    assert_eq!(validate(&text), 2);
    check(&text, &[&[numbers(&[9, 2_400]), numbers(&[2_400, 13])]], 0);
}

/// These are cooperative matrices, on a device that has them.
#[test]
fn products_of_halves() {
    for [m, k, n] in [[64, 64, 64], [70, 37, 67], [5, 1_200, 18]] {
        check(&product("f16", [m, k, n]), &[&[numbers(&[m, k]), numbers(&[k, n])]], 0);
    }
}

#[test]
fn a_profile_has_each_launch() {
    for function in on_the_gpu(&reduction("addf")) {
        let kernels = function.profile(&[numbers(&[37, 500]), numbers(&[37])], 2).unwrap();
        let [kernel] = &kernels[..] else { panic!("{kernels:?}") };
        assert_eq!((kernel.launches, kernel.line), (1, 2));
        assert!(kernel.plan.contains("over [?]") && !kernel.time.is_zero(), "{kernel:?}");
    }
}

fn reduction(op: &str) -> String {
    format!(
        "func.func @main(%x: tensor<?x?xf32>, %start: tensor<?xf32>) -> tensor<?xf32> {{
           %0 = linalg.reduce ins(%x : tensor<?x?xf32>) outs(%start : tensor<?xf32>) dimensions = [1] (%a: f32, %sum: f32) {{
             %next = arith.{op} %sum, %a : f32
             linalg.yield %next : f32
           }}
           return %0 : tensor<?xf32>
         }}"
    )
}

#[test]
fn threads_share_a_long_sum() {
    check(&reduction("addf"), &[&[numbers(&[1, 70_001]), numbers(&[1])], &[numbers(&[37, 5]), numbers(&[37])]], 0);
}

#[test]
fn a_loop_that_the_driver_cuts_short_is_an_error_and_not_a_wrong_result() {
    let (inputs, text) = ([numbers(&[1, 70_001]), numbers(&[1])], reduction("subf"));
    let expected: f32 = inputs[0].to_vec::<f32>().unwrap().into_iter().fold(-5.0, |sum, x| sum - x);
    for function in on_the_gpu(&text) {
        match function.call(&inputs) {
            Ok(results) => assert_eq!(results[0].to_vec::<f32>().unwrap(), [expected]),
            Err(error) => assert!(error.to_string().contains("too long for this driver"), "{error}"),
        }
    }
}

#[test]
fn a_call_after_a_failed_check_is_right() {
    let text = "
        func.func @main(%table: tensor<20000xf32>, %at: tensor<3xi64>) -> tensor<3xf32> {
          %empty = tensor.empty() : tensor<3xf32>
          %0 = linalg.map ins(%at : tensor<3xi64>) outs(%empty : tensor<3xf32>) (%i: i64, %old: f32) {
            %index = arith.index_cast %i : i64 to index
            %x = tensor.extract %table[%index] : tensor<20000xf32>
            linalg.yield %x : f32
          }
          return %0 : tensor<3xf32>
        }";
    for function in on_the_gpu(text) {
        let call = |at: [i64; 3]| function.call(&[numbers(&[20_000]), Array::from_slice(&[3], &at).unwrap()]);
        let error = call([1, 1 << 32, 2]).unwrap_err().to_string();
        assert!(error.contains(":6:") && error.contains("out of bounds"), "{error}");
        assert_eq!(call([19_999, 0, 8193]).unwrap()[0].to_vec::<f32>().unwrap(), [-4.0, -5.0, -1.0]);
    }
}

#[test]
fn a_loop_updates_a_tensor_whose_first_value_is_still_needed() {
    let text = "
        func.func @main(%x: tensor<8x64xf32>) -> (tensor<8x64xf32>, tensor<8x64xf32>) {
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          %first = arith.addf %x, %x : tensor<8x64xf32>
          %last = scf.for %i = %c1 to %c8 step %c1 iter_args(%rows = %first) -> tensor<8x64xf32> {
            %above = arith.subi %i, %c1 : index
            %row = tensor.extract_slice %rows[%above, 0] [1, 64] [1, 1] : tensor<8x64xf32> to tensor<64xf32>
            %twice = arith.addf %row, %row : tensor<64xf32>
            %next = tensor.insert_slice %twice into %rows[%i, 0] [1, 64] [1, 1] : tensor<64xf32> into tensor<8x64xf32>
            scf.yield %next : tensor<8x64xf32>
          }
          return %first, %last : tensor<8x64xf32>, tensor<8x64xf32>
        }";
    let inputs = [numbers(&[8, 64])];
    check(text, &[&inputs, &inputs], 0);
}

#[test]
fn halves_are_rounded_to_the_nearest() {
    let text = "
        func.func @main(%x: tensor<?xf32>) -> (tensor<?xf16>, tensor<?xbf16>, tensor<?xf32>) {
          %half = arith.truncf %x : tensor<?xf32> to tensor<?xf16>
          %brain = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
          %back = arith.extf %half : tensor<?xf16> to tensor<?xf32>
          return %half, %brain, %back : tensor<?xf16>, tensor<?xbf16>, tensor<?xf32>
        }";
    // Each sign and exponent, at and around the ties of both formats.
    let low =
        [0, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x8000, 0x1_8000, 0x20_0000, 0x40_0000, 0x7F_EFFF, 0x7F_F000, 0x7F_FFFF];
    let values: Vec<f32> = (0..512).flat_map(|high| low.map(|low| f32::from_bits(high << 23 | low))).collect();
    check(text, &[&[Array::from_slice(&[values.len()], &values).unwrap()]], 0);
}

#[test]
fn zeros_keep_their_signs() {
    let text = "
        func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf64>) {
          %zero = arith.constant dense<0.0> : tensor<2xf32>
          %sum = arith.addf %x, %zero : tensor<2xf32>
          %is_positive = arith.cmpf ogt, %x, %zero : tensor<2xf32>
          %number = arith.sitofp %is_positive : tensor<2xi1> to tensor<2xf64>
          return %sum, %number : tensor<2xf32>, tensor<2xf64>
        }";
    check(text, &[&[Array::from_slice(&[2], &[-0.0f32, 1.0]).unwrap()]], 0);
}

#[test]
fn roundings_are_exact_and_keep_the_sign_of_zero() {
    let sizes =
        [0.0, 0.25, 0.5, 0.75, 1.5, 2.5, 3.5, 8_388_607.5, 4_503_599_627_370_495.5, 1e30, f64::INFINITY, f64::NAN];
    let doubles: Vec<f64> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let singles: Vec<f32> = doubles.iter().map(|&x| x as f32).collect();
    let inputs = [Array::from_slice(&[24], &singles).unwrap(), Array::from_slice(&[24], &doubles).unwrap()];
    for op in ["ceil", "floor", "round", "roundeven", "trunc"] {
        let text = format!(
            "func.func @main(%x: tensor<24xf32>, %y: tensor<24xf64>) -> (tensor<24xf32>, tensor<24xf64>) {{
               %0 = math.{op} %x : tensor<24xf32>
               %1 = math.{op} %y : tensor<24xf64>
               return %0, %1 : tensor<24xf32>, tensor<24xf64>
             }}"
        );
        check(&text, &[&inputs], 0);
    }
}

#[test]
fn functions_are_accurate_and_keep_their_special_cases() {
    let values =
        [0.0, -0.0, 1.0, -1.0, 0.3, -0.5, 2.0, -2.0, 3.0, -3.0, 7.25, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let pairs = values.iter().flat_map(|&x| values.map(|y| [x, y]));
    let inputs = [0, 1]
        .map(|side| Array::from_slice(&[196], &pairs.clone().map(|pair| pair[side]).collect::<Vec<_>>()).unwrap());
    for op in ["powf %x, %y", "exp %x", "log %x", "tanh %x", "erf %x", "cos %x", "rsqrt %x", "atan2 %x, %y"] {
        let ty = "tensor<196xf32>";
        let text = format!(
            "func.func @main(%x: {ty}, %y: {ty}) -> ({ty}, {ty}) {{
               %0 = math.{op} : {ty}
               %1 = arith.negf %x : {ty}
               return %0, %1 : {ty}, {ty}
             }}"
        );
        check(&text, &[&inputs], 3);
    }
}

#[test]
fn a_tensor_past_the_limit_is_refused() {
    let text = "
        func.func @main(%n: index) -> tensor<?xi8> {
          %one = arith.constant 1 : i8
          %0 = tensor.splat %one[%n] : tensor<?xi8>
          return %0 : tensor<?xi8>
        }";
    for function in on_the_gpu(text) {
        let error =
            function.call(&[Array::from_bytes(&[], Type::INDEX, &(1i64 << 40).to_le_bytes()).unwrap()]).unwrap_err();
        assert!(error.to_string().contains("fewer than 2^31"), "{error}");
    }
}

#[test]
fn a_missing_device_is_named() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shapes.mlir");
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilery"));
    let output =
        command.args(["run", model, "--backend", "vulkan"]).env("TILERY_VULKAN_DEVICE", "abacus").output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(error.contains(if tilery::vulkan_device().is_ok() { "'abacus'" } else { "Vulkan" }), "{error}");
}
