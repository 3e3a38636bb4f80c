//! The kernels for subgroup matrices. Lavapipe has none, so they run on the interpreter.

use std::sync::Arc;

use tilery_dialects::gpu;
use tilery_gpu::{PORTABLE, Shaders};
use tilery_interp::{Array, Datum};
use tilery_ir::parse::parse;
use tilery_ir::{Attr, Builder, Ir, Position, Source, Type};
use tilery_schedule::{Device, Machine, Options};

const ROWS: usize = 66;
const DEPTH: usize = 19;
const COLUMNS: usize = 20;

fn read(text: &str) -> Ir {
    let source = Arc::new(Source::new("test", text));
    parse(&source, tilery_dialects::registry(), &Default::default())
        .unwrap_or_else(|error| panic!("{}", source.render(&error)))
}

fn product() -> Ir {
    let (a, b, c) = (
        format!("tensor<{ROWS}x{DEPTH}xf16>"),
        format!("tensor<{DEPTH}x{COLUMNS}xf16>"),
        format!("tensor<{ROWS}x{COLUMNS}xf32>"),
    );
    let mut ir = read(&format!(
        "func.func @main(%a: {a}, %b: {b}) -> {c} {{
           %ones = arith.constant dense<1.0> : {c}
           %c = linalg.matmul ins(%a, %b : {a}, {b}) outs(%ones : {c}) -> {c}
           return %c : {c}
         }}"
    ));
    let root = ir.root();
    tilery_passes::structured::generalize(&mut ir, root);
    ir
}

#[test]
fn a_product_of_halves_is_right_with_subgroups_of_32() {
    let device = Device { matrix_subgroup: Some(32), shared_bytes: 32 << 10, ..PORTABLE };
    let options = Options { machine: Machine::new(8, 32, true, 1), is_checked: false, prepares_constants: false };
    let mut program = product();
    let schedule = tilery_schedule::schedule(&mut program, &options, Some(device));
    let shaders = Shaders::of_program(&program, &schedule, &device).unwrap();
    assert!(shaders.describe().contains("CooperativeMatrixKHR"));

    let mut ir = Ir::new(tilery_dialects::registry().clone());
    let (top, loc, mut workgroups) = (ir.top(), ir.loc(ir.root()), None);
    let b = &mut Builder::new(&mut ir, Position::End(top), loc);
    let body = b.region(&[], |b, _| workgroups = schedule.generate_for_device(0, b, &[1; 3]).workgroups.as_constant());
    b.create(gpu::Module::on().attr("sym_name", Attr::string("kernels")).region(body));
    let (kernels, workgroups) = (ir.to_string(), workgroups.unwrap());
    let host = format!(
        "module {{ func.func @main(%a: memref<?xf16>, %b: memref<?xf16>, %c: memref<?xf32>) {{
           %one = arith.constant 1 : index
           %blocks = arith.constant {workgroups} : index
           %threads = arith.constant 128 : index
           gpu.launch_func @kernels::@kernel_0 blocks in (%blocks, %one, %one) threads in (%threads, %one, %one)
               args(%a : memref<?xf16>, %b : memref<?xf16>, %c : memref<?xf32>)
           return
         }}"
    );
    let entry = |at: usize| (at * at % 7) as f64 - 3.0;
    let filled = |length: usize, ty: Type| {
        Datum::from(Array::from_scalars(&[length as i64], ty, |at| Ok(Attr::real(entry(at), ty).as_bits())).unwrap())
    };
    let arguments =
        vec![filled(ROWS * DEPTH, Type::F16), filled(DEPTH * COLUMNS, Type::F16), filled(ROWS * COLUMNS, Type::F32)];
    let finished =
        tilery_interp::run(&read(&kernels.replacen("module {", &host, 1)), "main", arguments, &mut std::io::sink());
    let found = finished.unwrap().arguments.remove(2).unwrap();
    for at in 0..ROWS * COLUMNS {
        let sum: f64 = (0..DEPTH).map(|k| entry(at / COLUMNS * DEPTH + k) * entry(k * COLUMNS + at % COLUMNS)).sum();
        assert_eq!(found.scalar(at), Attr::real(1.0 + sum, Type::F32).as_bits(), "element {at}");
    }
}
