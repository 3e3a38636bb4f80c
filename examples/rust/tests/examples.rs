//! Each example prints what it should.

use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> String {
    let done = Command::new(program).args(arguments).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn dense_layer() {
    assert_eq!(output(env!("CARGO_BIN_EXE_dense-layer"), &[]), "[[5, 6],\n [11, 12]]\n");
}

#[test]
fn build_module() {
    assert_eq!(output(env!("CARGO_BIN_EXE_build-module"), &[]), "[1.0, 4.0, 9.0]\n");
}

#[test]
fn toy_opt() {
    let (program, path) = (env!("CARGO_BIN_EXE_toy-opt"), concat!(env!("CARGO_TARGET_TMPDIR"), "/toy.mlir"));
    let text =
        "func.func @main() -> f32 {\n %x = arith.constant 3.0 : f32\n %y = toy.square %x : f32\n return %y : f32\n}";
    std::fs::write(path, text).unwrap();
    assert!(output(program, &[path]).contains("toy.square %cst : f32"));
    assert!(output(program, &[path, "--lower-toy", "--canonicalize"]).contains("arith.constant 9.000000e+00 : f32"));
}
