//! Each faulty op must be stopped by an inserted `cf.assert`, before the interpreter's own checks see it.

use std::sync::Arc;

use tilery_interp::Datum;
use tilery_ir::Source;
use tilery_ir::parse::{ParseOptions, parse};
use tilery_passes::buffers::{check_tensor_shapes, insert_checks};

/// Runs with `%n` as 4, `%huge` as 2^62 + 1, `%m` as a buffer of 5 and `%t` as a tensor of 4.
fn error_of(body: &str) -> String {
    let text = format!(
        "func.func @main(%n: index, %huge: index) {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %minus = arith.subi %c0, %n : index
           %k = arith.constant 3 : i32
           %m = memref.alloca() : memref<5xi32>
           %t = tensor.splat %k[%n] : tensor<?xi32>
           {body}
           return
         }}"
    );
    let source = Arc::new(Source::new("test.mlir", text));
    let mut ir = parse(&source, tilery_dialects::registry(), &ParseOptions::default()).unwrap();
    let root = ir.root();
    check_tensor_shapes(&mut ir, root);
    insert_checks(&mut ir, root);
    tilery_ir::verify::verify(&ir).unwrap();
    let arguments = vec![Datum::index(4), Datum::index((1 << 62) + 1)];
    tilery_interp::run(&ir, "main", arguments, &mut Vec::new()).err().map_or(String::new(), |error| error.message)
}

#[test]
fn faults_end_in_an_assertion() {
    let cases = [
        ("memref.load %m[%minus] : memref<5xi32>", "'memref.load' is out of bounds in dimension 0"),
        ("scf.for %i = %c0 to %huge step %c1 { memref.store %k, %m[%i] : memref<5xi32> }", "'memref.store' is out of bounds in dimension 0"),
        ("memref.alloca(%minus) : memref<?xi32>", "'memref.alloca' has a negative size"),
        ("memref.alloc(%huge, %n) : memref<?x?xi8>", "'memref.alloc' has a size that overflows"),
        ("memref.subview %m[%n] [2] [1] : memref<5xi32> to memref<2xi32, strided<[1], offset: ?>>", "'memref.subview' is out of bounds in dimension 0"),
        ("memref.subview %m[0] [5] [%huge] : memref<5xi32> to memref<5xi32, strided<[?]>>", "'memref.subview' is out of bounds in dimension 0"),
        (
            "%v = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [2] : memref<5xi32> to memref<?xi32, strided<[2]>>
             memref.store %k, %v[%c0] : memref<?xi32, strided<[2]>>",
            "'memref.reinterpret_cast' reaches outside its allocation",
        ),
        ("vector.load %m[%n] : memref<5xi32>, vector<2xi32>", "'vector.load' reaches outside its allocation"),
        ("arith.remsi %n, %c0 : index", "'arith.remsi' divides by zero"),
        ("scf.for %i = %c0 to %n step %minus {}", "'scf.for' needs a positive step"),
        ("tensor.cast %t : tensor<?xi32> to tensor<3xi32>", "'tensor.cast' needs the size 3 in dimension 0"),
        ("tensor.expand_shape %t [[0, 1]] output_shape [%n, 2] : tensor<?xi32> into tensor<?x2xi32>", "'tensor.expand_shape' has sizes that do not make up dimension 0"),
        ("tensor.expand_shape %t [[0, 1]] output_shape [%huge, 4] : tensor<?xi32> into tensor<?x4xi32>", "'tensor.expand_shape' has a size that overflows"),
    ];
    for (body, message) in cases {
        let error = error_of(body);
        assert!(error.contains(message) && !error.contains("shape ["), "{body}\ngives: {error}");
    }
}

#[test]
fn a_loop_that_never_runs_cannot_fail() {
    assert_eq!(error_of("scf.for %i = %huge to %n step %c1 { memref.store %k, %m[%i] : memref<5xi32> }"), "");
}

#[test]
fn an_empty_slice_may_start_anywhere() {
    assert_eq!(error_of("tensor.extract_slice %t[%huge] [%c0] [1] : tensor<?xi32> to tensor<?xi32>"), "");
}
