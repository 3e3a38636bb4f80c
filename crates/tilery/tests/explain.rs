//! What `tilery explain` and `tilery bench --profile` say. The page itself is tested in `tests/clients`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tilery::explain::{Explanation, Profile};
use tilery::{Backend, Bandwidth, Limits, Module, Options, files};

const LAYER: &str = "func.func @main(%a: tensor<?x32xf32>, %b: tensor<16x32xf32>, %c: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %empty = tensor.empty() : tensor<32x16xf32>
  %t = linalg.transpose ins(%b : tensor<16x32xf32>) outs(%empty : tensor<32x16xf32>) permutation = [1, 0]
  %product = linalg.matmul ins(%a, %t : tensor<?x32xf32>, tensor<32x16xf32>) outs(%c : tensor<?x16xf32>) -> tensor<?x16xf32>
  %result = arith.negf %product : tensor<?x16xf32>
  return %result : tensor<?x16xf32>
}";
const LAYER_INPUTS: [&str; 3] = ["10x32xf32=1", "16x32xf32=2", "10x16xf32=3"];

fn explain(program: &str, inputs: &[&str], options: &Options) -> (Explanation, Profile) {
    let function = Module::parse(program).unwrap().compile(options).unwrap();
    let inputs: Vec<_> = inputs.iter().flat_map(|input| files::read(input).unwrap()).collect();
    let limits =
        Limits { flops: 1e12, bandwidths: vec![Bandwidth { level: "memory", bytes: 1 << 30, bytes_per_second: 1e15 }] };
    let explanation = Explanation::new(&function, options, true).unwrap();
    let profile = explanation.profile(&function, &inputs, 2, limits).unwrap();
    (explanation, profile)
}

fn data_of(page: &str) -> Value {
    let rest = page.split_once("type=\"application/json\">").unwrap().1;
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn page_data(program: &str, inputs: &[&str], options: &Options) -> Value {
    let (explanation, profile) = explain(program, inputs, options);
    data_of(&explanation.into_page(&profile).unwrap())
}

fn unpacked(packed: &Value) -> Vec<Value> {
    let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, packed.as_str().unwrap()).unwrap();
    serde_json::from_slice(&miniz_oxide::inflate::decompress_to_vec_zlib(&bytes).unwrap()).unwrap()
}

/// Each as "line kind: reason".
fn remainders(program: &str, inputs: &[&str]) -> Vec<String> {
    let data = page_data(program, inputs, &Options::default());
    let describe = |entry: &Value| {
        format!("{} {}: {}", entry["line"], entry["kind"].as_str().unwrap(), entry["reason"].as_str().unwrap())
    };
    data["remainders"].as_array().unwrap().iter().map(describe).collect()
}

#[track_caller]
fn assert_has(found: &[String], wanted: &str) {
    assert!(found.iter().any(|entry| entry == wanted), "{found:#?}");
}

#[test]
fn a_kernel_has_its_source_ops_and_the_cost_of_the_sizes_that_it_ran_on() {
    let profile = explain(LAYER, &LAYER_INPUTS, &Options::default()).1;
    let [kernel] = &profile.kernels[..] else { panic!("{profile}") };
    let ops: Vec<_> = kernel.ops.iter().map(|op| (op.line, op.name.as_str())).collect();
    assert_eq!(ops, [(3, "linalg.transpose"), (4, "linalg.matmul"), (5, "arith.negf")]);
    assert_eq!(kernel.flops, f64::from(2 * 10 * 16 * 32 + 10 * 16));
    assert_eq!(kernel.bytes, f64::from(4 * (10 * 32 + 16 * 32 + 2 * 10 * 16)));
    assert_eq!((kernel.limit, kernel.launches), ("compute", 1));
    assert!((kernel.share * kernel.time.as_secs_f64() * 1e12 / kernel.flops - 1.0).abs() < 1e-6);
}

#[test]
fn every_stage_leads_back_to_the_source() {
    for backend in [Backend::Native, Backend::Cranelift] {
        let data = page_data(LAYER, &LAYER_INPUTS, &Options { backend, ..Options::default() });
        let stages = unpacked(&data["kernels"][0]["code"]);
        assert_eq!(stages.len(), if cfg!(target_arch = "x86_64") { 3 } else { 2 });
        for stage in stages {
            let lines = stage["text"].as_str().unwrap().lines().zip(stage["origins"].as_array().unwrap());
            let from = |words: &[&str]| -> Vec<u64> {
                let found = lines.clone().filter(|line| words.iter().any(|word| line.0.contains(word)));
                found.map(|line| line.1.as_u64().unwrap()).collect()
            };
            let products = from(&["fma", "mulf", "mulps"]);
            // Cranelift forgets where the instructions that it rewrites came from.
            let is_right = |&line: &u64| line == 4 || (line == 0 && backend == Backend::Cranelift);
            assert!(products.contains(&4) && products.iter().all(is_right), "{}: {products:?}", stage["title"]);
            assert!(from(&["negf", "xor"]).contains(&5), "{}", stage["text"].as_str().unwrap());
        }
    }
}

#[test]
fn a_copy_names_the_value_that_is_still_needed() {
    let found = remainders(
        "func.func @main(%t: tensor<8xf32>, %i: index, %x: f32) -> (tensor<8xf32>, f32, tensor<8xf32>) {
           %old = tensor.insert %x into %t[%i] : tensor<8xf32>
           %new = tensor.insert %x into %old[%i] : tensor<8xf32>
           %j = arith.addi %i, %i : index
           %read = tensor.extract %old[%j] : tensor<8xf32>
           return %new, %read, %t : tensor<8xf32>, f32, tensor<8xf32>
         }",
        &["8xf32=1", "index=1", "f32=2"],
    );
    assert_has(&found, "2 copy: %t lies in an argument or a constant, which must not change");
    assert_has(&found, "3 copy: %old is read again at line 5");
    assert_has(&found, "2 allocation: %t lies in an argument or a constant, which must not change");
    assert_has(&found, "6 copy: each result needs a buffer of its own, which %t lacks");
    assert_has(&found, "5 check: only the run tells the value of %i");
}

#[test]
fn checks_and_allocations_say_what_is_unknown() {
    let found = remainders(LAYER, &LAYER_INPUTS);
    assert_has(&found, "4 check: only the run tells the size of %a and the size of %c");
    assert_has(&found, "5 allocation: it holds %result, outside the arena: its size is only known at run time");
}

fn tilery(arguments: &[&str]) -> (i32, String) {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let output = Command::new(env!("CARGO_BIN_EXE_tilery")).current_dir(examples).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_network_in_bytecode_has_a_sound_plan_few_checks_and_no_weights() {
    let folder = tempfile::tempdir().unwrap();
    let [bytecode, page] =
        ["shapes.mlirbc", "report.html"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    assert_eq!(tilery(&["opt", "shapes.mlir", "--emit-bytecode", "-o", &bytecode]), (0, String::new()));
    assert_eq!(tilery(&["explain", &bytecode, "--input", "ring.npy", "-o", &page]), (0, String::new()));
    let data = data_of(&std::fs::read_to_string(page).unwrap());
    let number = |value: &Value| value.as_u64().unwrap();
    let planned = data["memory"]["buffers"].as_array().unwrap().iter().filter(|buffer| !buffer["offset"].is_null());
    let boxes: Vec<_> = planned
        .map(|buffer| {
            [
                number(&buffer["from"])..number(&buffer["to"]),
                number(&buffer["offset"])..number(&buffer["offset"]) + number(&buffer["bytes"]),
            ]
        })
        .collect();
    assert!(boxes.len() > 1);
    for (place, own) in boxes.iter().enumerate() {
        assert!(
            boxes[..place].iter().all(|other| own.iter().zip(other).any(|(a, b)| a.end <= b.start || b.end <= a.start))
        );
    }
    // All that a static network leaves to check is the lengths of the buffers that it is given.
    let checks = data["remainders"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "check");
    assert_eq!(checks.map(|entry| number(&entry["count"])).sum::<u64>(), 2, "{}", data["remainders"]);
    for listing in [unpacked(&data["source"]), unpacked(&data["program"])].concat() {
        assert!(!listing["text"].as_str().unwrap().contains("\"0x"), "{}", listing["title"]);
    }
}

#[test]
fn the_commands_show_the_table_and_refuse_what_has_none() {
    let (status, table) = tilery(&["bench", "shapes.mlir", "--input", "ring.npy", "--kernels"]);
    assert!(status == 0 && table.contains("conv_2d_nchw_fchw") && table.contains("outside kernels"), "{table}");
    let report: Value =
        serde_json::from_str(&tilery(&["bench", "shapes.mlir", "-i", "ring.npy", "--profile", "--json"]).1).unwrap();
    assert!(report["kernels"][0]["flops"].as_f64() > Some(0.0), "{report}");
    let (status, message) = tilery(&["explain", "shapes.mlir", "-i", "ring.npy", "-o", "shapes.mlir"]);
    assert!(status == 2 && message.contains("-o REPORT.html"), "{message}");
    let (status, message) =
        tilery(&["explain", "shapes.mlir", "-i", "ring.npy", "--backend", "interp", "-o", "none.html"]);
    assert!(status == 1 && message.contains("back ends"), "{message}");
}
