//! Runs one program in every way, and compares with the interpreter on the program as it was written.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tilery::{Array, Backend, Module, Options, Type};
use tilery_interp::Datum;
use tilery_ir::parse::{ParseOptions, parse};
use tilery_ir::{Diagnostic, Ir, Source};

use crate::Program;

const BUFFERIZE: &str = "one-shot-bufferize=bufferize-function-boundaries";

/// Each is a single pass, after those that give it something to do.
const PIPELINES: &[&[&str]] = &[
    &["canonicalize"],
    &["cse"],
    &["inline"],
    &["loop-invariant-code-motion"],
    &["convert-tensor-to-linalg"],
    &["linalg-generalize-named-ops", "linalg-fold-unit-extent-dims"],
    &["linalg-fold-unit-extent-dims=use-rank-reducing-slices"],
    &["linalg-generalize-named-ops", "linalg-fuse-elementwise-ops"],
    &["eliminate-empty-tensors", BUFFERIZE],
    &[BUFFERIZE, "buffer-deallocation-pipeline"],
    &[BUFFERIZE, "expand-strided-metadata", "canonicalize"],
    &[BUFFERIZE, "convert-linalg-to-loops", "convert-vector-to-scf"],
    &["tilery-to-kernels=lanes=4 threads=3"],
];

/// The shape, and each element's bits unless it is poison.
type Outcome = (Vec<i64>, Vec<Option<u128>>);

pub fn check(program: &Program, seed: u64, on_vulkan: bool) -> Result<(), String> {
    let (text, inputs) = (program.to_string(), program.inputs());
    let source = Arc::new(Source::new("program", text.as_str()));
    let ir =
        parse(&source, tilery_dialects::registry(), &ParseOptions::default()).map_err(|error| source.render(&error))?;
    let (expected, elements) =
        interpret(&ir, &inputs, false).map_err(|error| format!("the program is faulty: {}", source.render(&error)))?;
    let compare = |way: &str, run: &dyn Fn() -> Result<Vec<Outcome>, String>| {
        let found = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("panicked".into()));
        found
            .and_then(|found| difference(&expected, &found, &elements).map_or(Ok(()), Err))
            .map_err(|problem| format!("{way}: {problem}"))
    };
    for pipeline in PIPELINES {
        compare(&pipeline.join(" "), &|| {
            after_passes(ir.clone(), pipeline, &inputs).map_err(|error| source.render(&error))
        })?;
    }
    let mut random = fastrand::Rng::with_seed(seed);
    for (way, options) in Options::default().for_each_back_end() {
        let options =
            Options { threads: random.usize(1..=4), miniature: [1, 64, 512, 4096][random.usize(..4)], ..options };
        let way = format!("{way}, {} threads, caches {} times smaller", options.threads, options.miniature);
        compare(&way, &|| compiled(&text, &inputs, &options).map_err(|error| error.to_string()))?;
    }
    if on_vulkan {
        // A miniature device is planned for as hardware is, and has small buffers.
        let options =
            Options { backend: Backend::Vulkan, miniature: [1, 1, 64, 4096][random.usize(..4)], ..Options::default() };
        let way = format!("vulkan, buffers {} times smaller", options.miniature);
        compare(&way, &|| compiled(&text, &inputs, &options).map_err(|error| error.to_string()))?;
    }
    Ok(())
}

fn after_passes(mut ir: Ir, pipeline: &[&str], inputs: &[Array]) -> Result<Vec<Outcome>, Diagnostic> {
    let root = ir.root();
    for step in pipeline {
        let (name, options) = step.split_once('=').unwrap_or((step, ""));
        let pass =
            tilery_passes::passes().chain(tilery::PASSES).find(|pass| pass.name == name).expect("the pass exists");
        (pass.run)(&mut ir, root, &pass.parse_options(options).expect("the options are the pass's"))?;
        tilery_ir::verify::verify(&ir)?;
    }
    let frees = pipeline.iter().any(|step| step.contains("deallocation") || step.starts_with("tilery"));
    Ok(interpret(&ir, inputs, frees)?.0)
}

fn interpret(ir: &Ir, inputs: &[Array], must_free: bool) -> Result<(Vec<Outcome>, Vec<Type>), Diagnostic> {
    let located = |fault: tilery_interp::Fault| fault.at(ir, ir.root());
    let argument = |array: &Array| {
        let ty = if array.element().is_index() && array.shape().is_empty() { Type::INDEX } else { array.ty() };
        Datum::from_bytes(ty, array.ty().shape(), array.bytes().to_vec())
    };
    let finished = tilery_interp::run(
        ir,
        "main",
        inputs.iter().map(argument).collect::<Result<_, _>>().map_err(located)?,
        &mut std::io::sink(),
    )?;
    if let Some(&loc) = finished.leaks.first().filter(|_| must_free) {
        return Err(Diagnostic::new(loc, "this buffer leaks"));
    }
    let arrays = finished.results.iter().map(|result| result.as_array().expect("the programs return tensors"));
    Ok(arrays
        .map(|array| {
            (
                (array.shape().to_vec(), (0..array.len()).map(|position| array.scalar(position)).collect()),
                array.element(),
            )
        })
        .unzip())
}

/// Calls twice, as the second call gets the memory of the first.
fn compiled(text: &str, inputs: &[Array], options: &Options) -> Result<Vec<Outcome>, tilery::Error> {
    let function = Module::parse(text)?.compile(options)?;
    function.call(inputs)?;
    let outcome = |array: &Array| {
        (array.ty().shape().to_vec(), (0..array.len()).map(|position| Some(array.bits(position))).collect())
    };
    Ok(function.call(inputs)?.iter().map(outcome).collect())
}

fn difference(expected: &[Outcome], found: &[Outcome], elements: &[Type]) -> Option<String> {
    expected.iter().zip(found).zip(elements).enumerate().find_map(|(number, ((expected, found), &element))| {
        if expected.0 != found.0 {
            return Some(format!("result {number} has the shape {:?}, not {:?}", found.0, expected.0));
        }
        let is_nan =
            |bits: Option<u128>| element.float_kind().zip(bits).is_some_and(|(kind, bits)| kind.decode(bits).is_nan());
        let differs = |&(a, b): &(&Option<u128>, &Option<u128>)| a.is_some() && a != b && !(is_nan(*a) && is_nan(*b));
        let (position, (wanted, got)) = expected.1.iter().zip(&found.1).enumerate().find(|entry| differs(&entry.1))?;
        let [wanted, got] = [wanted, got]
            .map(|bits| bits.map_or("poison".into(), |bits| tilery_dialects::scalar::format(bits, element)));
        Some(format!("element {position} of result {number} is {got}, not {wanted}"))
    })
}
