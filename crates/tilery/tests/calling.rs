//! Calls on the caller's memory: results in place, bound and donated arguments, and stopping.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tilery::{Array, Backend, Function, Hooks, Module, Options, View};

/// The function on the interpreter and on every back end.
fn each_way(module: impl Fn() -> Module) -> Vec<Function> {
    let interpreted = Options { backend: Backend::Interp, ..Options::default() };
    let ways = Options::default().for_each_back_end().into_iter().map(|way| way.1).chain([interpreted]);
    ways.map(|options| module().compile(&options).unwrap()).collect()
}

fn parse(text: &str) -> Module {
    Module::parse(text).unwrap()
}

fn scale(size: &str) -> String {
    let ty = format!("tensor<{size}xf32>");
    format!(
        "func.func @main(%x: {ty}, %w: {ty}, %n: i32) -> ({ty}, {ty}, i32) {{
           %y = arith.mulf %x, %w : {ty}
           return %y, %x, %n : {ty}, {ty}, i32
         }}"
    )
}

#[test]
fn a_result_goes_to_the_caller_s_buffer_and_no_further() {
    for function in ["3", "?"].into_iter().flat_map(|size| each_way(|| parse(&scale(size)))) {
        let (x, mut y, mut n) = ([1f32, 2.0, 3.0], [9f32; 5], [0]);
        let mut inputs = [View::new(&[3], &x).unwrap(), View::new(&[3], &x).unwrap(), View::new(&[], &[7]).unwrap()];
        let mut outputs = [View::new_mut(&[3], &mut y[1..4]).ok(), None, View::new_mut(&[], &mut n).ok()];
        let others = function.call_into(&mut inputs, &mut outputs).unwrap();
        drop(outputs);
        assert_eq!((y, n, others.len(), others[0].as_slice()), ([9.0, 1.0, 4.0, 9.0, 9.0], [7], 1, Some(&x[..])));

        for place in [View::new_mut(&[4], &mut y[..4]), View::new(&[3], &x)] {
            let error = function.call_into(&mut inputs, &mut [place.ok(), None, None]).unwrap_err().to_string();
            assert!(error.starts_with("<text>:1:1: error: @main") && error.contains("result 0"), "{error}");
        }
    }
}

#[test]
fn bound_arguments_are_left_out_of_calls() {
    let bound = |size, weights: &[f32]| {
        let (weights, n) =
            (Array::from_slice(&[weights.len()], weights).unwrap(), Array::from_slice(&[], &[7]).unwrap());
        parse(&scale(size)).bind(1, weights).bind(2, n)
    };
    for function in ["3", "?"].into_iter().flat_map(|size| each_way(|| bound(size, &[2.0, 3.0, 4.0]))) {
        let results = function.call(&[Array::from_slice(&[3], &[1f32, 2.0, 3.0]).unwrap()]).unwrap();
        assert_eq!((results[0].to_vec(), results[2].to_vec()), (Some(vec![2f32, 6.0, 12.0]), Some(vec![7])));
    }
    let error = bound("3", &[2.0]).compile(&Options::default()).err().unwrap().to_string();
    assert!(error.contains("takes tensor<3xf32> as argument 1, but is bound to tensor<1xf32>"), "{error}");
}

fn cache(rows: &str) -> String {
    let ty = format!("tensor<{rows}x2xf32>");
    format!(
        "func.func @main(%row: tensor<2xf32>, %at: index, %cache: {ty}) -> (tensor<2xf32>, {ty}) {{
           %old = tensor.extract_slice %cache[%at, 0] [1, 2] [1, 1] : {ty} to tensor<2xf32>
           %new = tensor.insert_slice %row into %cache[%at, 0] [1, 2] [1, 1] : tensor<2xf32> into {ty}
           return %old, %new : tensor<2xf32>, {ty}
         }}"
    )
}

#[test]
fn a_donated_tensor_is_updated_in_place() {
    for function in ["3", "?"].into_iter().flat_map(|rows| each_way(|| parse(&cache(rows)).donate(2))) {
        assert_eq!((function.home_of(0), function.home_of(1)), (None, Some(2)));
        let (row, mut cache) = ([7f32, 8.0], [1f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let call = |cache| function.call_into(&mut [View::new(&[2], &row)?, View::new(&[], &[1i64])?, cache], &mut []);
        assert!(call(View::new(&[3, 2], &[0f32; 6]).unwrap()).unwrap_err().to_string().contains("donated"));
        let results = call(View::new_mut(&[3, 2], &mut cache).unwrap()).unwrap();
        assert_eq!((results.len(), results[0].to_vec()), (1, Some(vec![3f32, 4.0])));
        assert_eq!(cache, [1.0, 2.0, 7.0, 8.0, 5.0, 6.0]);
    }
}

#[test]
fn a_donated_tensor_that_is_read_to_the_end_still_gets_its_result() {
    let text = "func.func @main(%x: tensor<2x2xi32>) -> (tensor<2x2xi32>, tensor<2x2xi32>) {
      %empty = tensor.empty() : tensor<2x2xi32>
      %t = linalg.transpose ins(%x : tensor<2x2xi32>) outs(%empty : tensor<2x2xi32>) permutation = [1, 0]
      return %t, %x : tensor<2x2xi32>, tensor<2x2xi32>
    }";
    for (text, home, other) in
        [(text, [1, 2, 3, 4], [1, 3, 2, 4]), (&text.replace("%t, %x :", "%t, %t :"), [1, 3, 2, 4], [1, 3, 2, 4])]
    {
        for function in each_way(|| parse(text).donate(0)) {
            let mut x = [1, 2, 3, 4];
            let results = function.call_into(&mut [View::new_mut(&[2, 2], &mut x).unwrap()], &mut []).unwrap();
            assert_eq!((x, results[0].as_slice()), (home, Some(&other[..])));
        }
    }
}

#[test]
fn a_memref_is_changed_only_if_it_is_donated() {
    for ty in ["memref<?xi32>", "memref<2xi32, strided<[3], offset: 1>>"] {
        let text =
            format!("func.func @main(%m: {ty}) {{ %c = arith.constant 5 : i32 affine.store %c, %m[1] : {ty} return }}");
        for (functions, expected) in
            [(each_way(|| parse(&text)), [1, 2]), (each_way(|| parse(&text).donate(0)), [1, 5])]
        {
            for function in functions {
                let mut m = [1, 2];
                function.call_into(&mut [View::new_mut(&[2], &mut m).unwrap()], &mut []).unwrap();
                assert_eq!(m, expected);
            }
        }
    }
}

#[test]
fn every_kind_of_loop_can_be_stopped_and_is_right_when_it_is_not() {
    let loops = [
        "%r = scf.for %i = %zero to %n step %three iter_args(%s = %zero) -> i64 : i64 {
           %t = arith.addi %s, %i : i64
           scf.yield %t : i64
         }",
        "%last, %r = scf.while (%i = %zero, %s = %zero) : (i64, i64) -> (i64, i64) {
           %more = arith.cmpi slt, %i, %n : i64
           scf.condition(%more) %i, %s : i64, i64
         } do { ^bb0(%i: i64, %s: i64):
           %next = arith.addi %i, %three : i64
           %t = arith.addi %s, %i : i64
           scf.yield %next, %t : i64, i64
         }",
        "cf.br ^head(%zero, %zero : i64, i64)
       ^head(%i: i64, %r: i64):
         %next = arith.addi %i, %three : i64
         %t = arith.addi %r, %i : i64
         %more = arith.cmpi slt, %i, %n : i64
         cf.cond_br %more, ^head(%next, %t : i64, i64), ^end
       ^end:",
    ];
    for body in loops {
        let constants = "%zero = arith.constant 0 : i64 %three = arith.constant 3 : i64";
        let text = format!("func.func @main(%n: i64) -> i64 {{ {constants}\n{body}\nreturn %r : i64 }}");
        let function = parse(&text).interruptible().compile(&Options::default()).unwrap();
        let asked = AtomicUsize::new(0);
        let hooks = Hooks { should_stop: Some(&|| asked.fetch_add(1, Relaxed) == 2), ..Hooks::default() };
        let error = function.call_with(&mut [View::new(&[], &[i64::MAX - 3]).unwrap()], &mut [], hooks).unwrap_err();
        assert!(error.to_string().contains("@main was interrupted"), "{error}");
        for n in [-5, 0, 1, 3 << 16, (3 << 16) + 1, 1_000_000] {
            let sum = function.call(&[Array::from_slice(&[], &[n]).unwrap()]).unwrap()[0].to_vec();
            assert_eq!(sum, Some(vec![(0..n).step_by(3).sum::<i64>()]), "{n}");
        }
    }
}

#[test]
fn a_kernel_can_be_stopped() {
    let function = parse(&scale("?")).compile(&Options::default()).unwrap();
    let mut inputs = [View::new(&[1], &[1f32]), View::new(&[1], &[1f32]), View::new(&[], &[7])].map(Result::unwrap);
    let hooks = Hooks { should_stop: Some(&|| true), ..Hooks::default() };
    assert!(function.call_with(&mut inputs, &mut [], hooks).unwrap_err().to_string().contains("interrupted"));
}
