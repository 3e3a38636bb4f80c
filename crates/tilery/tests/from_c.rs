//! Object files and their headers, as a C programmer meets them. Rust links with `cc`, so that is at hand.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Output};

fn run(folder: &Path, program: &str, arguments: &str) -> Output {
    Command::new(program).current_dir(folder).args(arguments.split_whitespace()).output().unwrap()
}

fn tilery(folder: &Path, arguments: &str) -> Output {
    run(folder, env!("CARGO_BIN_EXE_tilery"), arguments)
}

fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Compiles each entry of `module` to an object of its name, and runs `program` on them.
fn build_and_run(module: &str, entries: &[&str], program: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("module.mlir"), module).unwrap();
    std::fs::write(folder.path().join("program.c"), program).unwrap();
    for entry in entries {
        let name = if *entry == "main" { "shapes" } else { entry };
        succeeded(tilery(folder.path(), &format!("compile module.mlir -e {entry} --threads 3 --emit obj -o {name}.o")));
    }
    let objects = entries.join(".o ").replace("main", "shapes");
    succeeded(run(folder.path(), "cc", &format!("-Wall -Wextra -Werror program.c {objects}.o -lm -pthread")));
    run(folder.path(), folder.path().join("a.out").to_str().unwrap(), "")
}

#[test]
fn the_example_sees_a_cross() {
    let (module, program) = (include_str!("../../../examples/shapes.mlir"), include_str!("../../../examples/shapes.c"));
    let printed = succeeded(build_and_run(module, &["main"], program));
    assert!(printed.split_once("cross ").unwrap().1.trim().parse::<f32>().unwrap() > 0.9, "{printed}");
}

const MODULE: &str = "func.func @pick(%x: tensor<?x2xf32>, %row: index, %by: f32) -> (i8, tensor<?x2xf32>, f32) {
  %c0 = arith.constant 0 : index
  %one = tensor.extract %x[%row, %c0] : tensor<?x2xf32>
  %scaled = arith.mulf %one, %by : f32
  %squares = arith.mulf %x, %x : tensor<?x2xf32>
  %small = arith.constant -3 : i8
  return %small, %squares, %scaled : i8, tensor<?x2xf32>, f32
}
func.func @bump(%m: memref<?xi32, strided<[?], offset: ?>>, %by: i32, %at: index) -> i32 {
  %old = memref.load %m[%at] : memref<?xi32, strided<[?], offset: ?>>
  %new = arith.addi %old, %by : i32
  memref.store %new, %m[%at] : memref<?xi32, strided<[?], offset: ?>>
  return %new : i32
}";

#[test]
fn results_errors_and_threads_reach_the_caller() {
    let program = r#"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "pick.h"
#include "bump.h"
enum { ROWS = 200000 };
static float data[ROWS][2];
static void *squares(void *wrong) {
  for (int call = 0; call < 50; call++) {
    tilery_memref_2d_f32 x = {NULL, &data[0][0], 2 * call, {ROWS - call, 2}, {2, 1}};
    tilery_pick_results r;
    if (_mlir_ciface_pick(&r, &x, 1, 0.5f) || r.result0 != -3 || r.result2 != data[call + 1][0] / 2) return wrong;
    if (r.result1.sizes[0] != ROWS - call || r.result1.strides[0] != 2 || r.result1.strides[1] != 1) return wrong;
    for (int row = 0; row < ROWS - call; row++)
      if (r.result1.aligned[2 * row] != data[row + call][0] * data[row + call][0]) return wrong;
    free(r.result1.allocated);
  }
  return NULL;
}
int main(void) {
  for (int row = 0; row < ROWS; row++) data[row][0] = row % 1000;
  tilery_pick_results r;
  tilery_memref_2d_f32 x = {NULL, &data[0][0], 0, {4, 2}, {2, 1}}, wide = x, apart = x;
  wide.sizes[1] = 3;
  apart.strides[0] = 4;
  printf("%s\n%s\n%s\n", tilery_pick(&r, &x, 4, 1), tilery_pick(&r, &wide, 0, 1), tilery_pick(&r, &apart, 0, 1));
  pthread_t other;
  void *theirs;
  pthread_create(&other, NULL, squares, "wrong");
  void *own = squares("wrong");
  pthread_join(other, &theirs);
  int32_t numbers[] = {0, 1, 2, 3, 4, 5};
  tilery_memref_1d_i32 odd = {NULL, numbers, 1, {3}, {2}};
  int32_t bumped = _mlir_ciface_bump(&odd, -10, 2);
  printf("%s %d %d\n", own || theirs ? "wrong" : "right", bumped, numbers[5]);
  fflush(stdout);
  _mlir_ciface_bump(&odd, 1, 3);
}"#;
    let output = build_and_run(MODULE, &["pick", "bump"], program);
    let printed = String::from_utf8(output.stdout).unwrap();
    let wanted =
        ["module.mlir:3:10: error:", "argument 0, but is given other sizes", "no row-major array", "right -5 -5"];
    assert!(
        printed.lines().count() == 4 && printed.lines().zip(wanted).all(|(line, part)| line.contains(part)),
        "{printed}"
    );
    assert!(!output.status.success() && output.stderr.starts_with(b"module.mlir:10:10: error:"));
}

#[test]
fn what_cannot_be_compiled_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let module =
        "func.func @\"a\\22 */ b\"() { return }\nfunc.func @half(%x: f16) { return }\nfunc.func @fine() { return }";
    std::fs::write(folder.path().join("m.mlir"), module).unwrap();
    let cases = [
        ("-e half", "C has no f16"),
        ("-e fine --target riscv64-linux-gnu", "only LLVM IR"),
        ("-e fine --target aarch64-apple-darwin", "not a triple for Linux"),
        ("-e fine --target aarch64 --cpu avx2", "has no Avx2"),
    ];
    for (flags, complaint) in cases {
        let output = tilery(folder.path(), &format!("compile m.mlir {flags} -o out.o"));
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(complaint),
            "{output:?}"
        );
    }
    let options = tilery::Options { entry: Some("a\" */ b".into()), ..Default::default() };
    let refused = tilery::Module::parse(module).unwrap().compile_ahead(&options, tilery::Emit::Llvm, None, true);
    assert!(refused.is_err_and(|error| error.to_string().contains("other characters")));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_listing_shows_each_processors_own_instructions() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    for (flags, instruction) in
        [("x86_64 --cpu avx512", "vfmadd231ps zmm"), ("x86_64 --cpu avx2", "vfmadd231ps ymm"), ("aarch64", "fmla")]
    {
        assert!(
            succeeded(tilery(&examples, &format!("compile shapes.mlir --emit asm --target {flags} -o -")))
                .contains(instruction)
        );
    }
}
