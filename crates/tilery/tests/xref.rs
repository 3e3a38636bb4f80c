//! `tilery xref`, as a user meets it. How names resolve is tested in the index's crate.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const LIBRARY: &str = "func.func @twice(%x: i32) -> i32 {
\t%y = arith.addi %x, %x : i32 // @twice \x1b[2J
  return %y : i32
}
// -----
func.func @main(%x: i32) {
  unknown.op ( %x
  %0 = call @twice(%x) : (i32) -> i32
";

fn tree() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let many =
        format!("func.func private @twice()\nfunc.func @many() {{\n{}}}", "  call @twice() : () -> ()\n".repeat(12));
    let saved_on_windows = format!("\u{feff}{}", LIBRARY.replace('\n', "\r\n"));
    let files = [
        ("a/library.mlir", LIBRARY),
        ("a/notes.txt", LIBRARY),
        (".hidden/old.mlir", LIBRARY),
        ("a/b/many.mlir", &many),
        ("windows.mlir", &saved_on_windows),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn xref(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilery"));
    let output = command.current_dir(folder).arg("xref").args(arguments.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn hits_are_grouped_marked_and_described() {
    let expected = "\
./  1 hit in 1 file
  windows.mlir  1 hit
       1  function  func.func «@twice»(%x: i32) -> i32 {
./a/  1 hit in 1 file
  library.mlir  1 hit
       1  function  func.func «@twice»(%x: i32) -> i32 {
./a/b/  1 hit in 1 file
  many.mlir  1 hit
       1  function  func.func private «@twice»()
";
    let folder = tree();
    assert_eq!(xref(folder.path(), "defs:twice"), (0, expected.into(), String::new()));
    let expected = "\
a/  2 hits in 1 file
  notes.txt  2 hits
       2  argument in @twice, from line 1  %y = arith.addi «%x», %x : i32 // @twice  [2J
       2  argument in @twice, from line 1  %y = arith.addi %x, «%x» : i32 // @twice  [2J
";
    assert_eq!(xref(folder.path(), "refs:@twice::%x a/notes.txt").1, expected);
}

#[test]
fn a_long_group_is_cut_short_unless_all_is_asked_for() {
    let folder = tree();
    let short = xref(folder.path(), "refs:@twice a/b").1;
    assert!(short.matches('«').count() == 10 && short.ends_with("… and 2 more; --all shows them\n"), "{short}");
    assert_eq!(xref(folder.path(), "refs:@twice a/b --all").1.matches('«').count(), 12);
    (0..25).for_each(|number| std::fs::write(folder.path().join(format!("a/b/{number}.mlir")), LIBRARY).unwrap());
    assert!(xref(folder.path(), "defs:@main a/b").1.ends_with("… and 5 hits in 5 files more; --all shows them\n"));
}

#[test]
fn json_is_the_same_however_the_file_was_saved() {
    let folder = tree();
    for file in ["a/library.mlir", "windows.mlir"] {
        let hits = |query: &str| {
            serde_json::from_str::<Value>(&xref(folder.path(), &format!("{query} {file} --json")).1).unwrap()
        };
        let expected = json!([{
            "file": file, "line": 8, "column": 13, "name": "@twice", "kind": "undefined", "function": "@main",
            "defined_at": null, "text": "%0 = call @twice(%x) : (i32) -> i32",
        }]);
        assert_eq!(hits("refs:@twice"), expected);
        assert_eq!(hits("defs:@twice")[0]["column"], 11);
        assert_eq!(hits("defs:@nothing"), json!([]));
    }
}

#[test]
fn the_exit_status_is_greps() {
    let folder = tree();
    assert_eq!(xref(folder.path(), "refs:@nothing"), (1, String::new(), String::new()));
    let (status, out, errors) = xref(folder.path(), "defs:@main missing.mlir a");
    assert!(status == 2 && out.contains("«@main»") && errors.starts_with("missing.mlir: error:"), "{errors}");
    std::fs::write(folder.path().join("wide.mlir"), b"\xFF\xFEf\0").unwrap();
    assert!(xref(folder.path(), "defs:@main").2.contains("UTF-16"));
    let (status, _, errors) = xref(folder.path(), "main");
    assert!(status == 2 && errors.contains("defs:NAME or refs:NAME"), "{errors}");
}
