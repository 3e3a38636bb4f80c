//! Input far past the limits is refused, and input well above real use is not.

use tilery::{Array, Module, Options, Type};

fn refusal(text: &str) -> String {
    Module::parse(text).and_then(|module| module.compile(&Options::default())?.call(&[])).unwrap_err().to_string()
}

fn nested_branches(depth: usize) -> String {
    let (opened, closed) = ("scf.if %c {\n".repeat(depth), "}\n".repeat(depth));
    format!("func.func @main(%c: i1) {{\n{opened}vector.print %c : i1\n{closed}return\n}}")
}

#[test]
fn a_thousand_nested_regions_run() {
    let function = Module::parse(&nested_branches(1_000)).unwrap().compile(&Options::default()).unwrap();
    let mut printed = Vec::new();
    function.call_printing_to(&[Array::from_bytes(&[], Type::I1, &[1]).unwrap()], &mut printed).unwrap();
    assert_eq!(printed, b"1\n");
}

#[test]
fn every_kind_of_nesting_has_a_limit() {
    let wrapped =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(100_000), close.repeat(100_000));
    let through_aliases: String = (0..3_000).map(|i| format!("#a{} = [#a{i}]\n", i + 1)).collect();
    for text in [
        nested_branches(100_000),
        format!("#a = {}", wrapped("[", "", "]")),
        format!("!t = {}", wrapped("tuple<", "", ">")),
        format!("#m = affine_map<(i) -> ({})>", wrapped("(", "i", ")")),
        format!("#m = affine_map<(i) -> ({})>", wrapped("", "i", " mod 7 + i")),
        format!("#a0 = 1\n{through_aliases}"),
    ] {
        assert!(refusal(&text).contains("is nested more than 2000 levels deep"), "{}", &text[..40]);
    }
}

#[test]
fn aliases_cannot_double_without_end() {
    let doubling: String = (0..60).map(|i| format!("!t{} = tuple<!t{i}, !t{i}>\n", i + 1)).collect();
    assert!(refusal(&format!("!t0 = f32\n{doubling}")).contains("the aliases in this alias stand for more than"));
}

#[test]
fn a_size_that_overflows_is_an_error_also_between_kernels() {
    let program = "func.func @main() -> tensor<f32> {
      %n = func.call @side() : () -> index
      %one = arith.constant 1.0 : f32
      %ones = tensor.splat %one[%n, %n] : tensor<?x?xf32>
      %square = linalg.matmul ins(%ones, %ones : tensor<?x?xf32>, tensor<?x?xf32>) outs(%ones : tensor<?x?xf32>) -> tensor<?x?xf32>
      %zero = arith.constant dense<0.0> : tensor<f32>
      %sum = linalg.reduce { arith.addf } ins(%square : tensor<?x?xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
      return %sum : tensor<f32>
    }
    func.func private @side() -> index attributes {no_inline} {
      %n = arith.constant 4294967296 : index
      return %n : index
    }";
    assert!(refusal(program).contains("has a size that overflows"));
}

#[test]
fn a_huge_splat_costs_nothing_until_it_is_stored() {
    let program = "func.func @main(%i: index) -> f32 {
      %twos = arith.constant dense<2.0> : tensor<100000000000x1000xf32>
      %x = tensor.extract %twos[%i, %i] : tensor<100000000000x1000xf32>
      return %x : f32
    }";
    let function = Module::parse(program).unwrap().compile(&Options::default()).unwrap();
    assert_eq!(function.call(&[Array::from_slice(&[], &[7i64]).unwrap()]).unwrap()[0].to_vec::<f32>().unwrap(), [2.0]);
}
