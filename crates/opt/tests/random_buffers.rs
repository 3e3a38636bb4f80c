//! Random programs that carry, swap, slice and update tensors, interpreted after each step down to flat buffers.
//!
//! Every step must keep what the program reads, and once buffers are freed none may leak. Set
//! `TILERY_RANDOM_PROGRAMS` to run more programs.

use std::fmt::Write;
use std::sync::Arc;

use tilery_interp::Datum;
use tilery_ir::parse::{ParseOptions, parse};
use tilery_ir::{Ir, Source};
use tilery_passes::buffers::{self, BufferizeOptions};
use tilery_passes::canonicalize::canonicalize;

#[test]
fn every_step_keeps_the_results_and_frees_everything() {
    let count = std::env::var("TILERY_RANDOM_PROGRAMS").map_or(150, |count| count.parse().unwrap());
    for seed in 0..count {
        let text = Generator::program(seed);
        if let Err(problem) = check(&text, seed) {
            panic!("seed {seed}: {problem}\nin\n{text}");
        }
    }
}

fn check(text: &str, seed: u64) -> Result<(), String> {
    let source = Arc::new(Source::new("random.mlir", text));
    let mut ir =
        parse(&source, tilery_dialects::registry(), &ParseOptions::default()).map_err(|error| source.render(&error))?;
    let (root, expected) = (ir.root(), observe(&ir, false)?);
    let is_whole = seed.is_multiple_of(2);
    let options = if is_whole {
        BufferizeOptions::whole_program()
    } else {
        BufferizeOptions { function_boundaries: true, ..Default::default() }
    };
    let mut is_freed = false;
    let mut step = |name: &str, is_wanted: bool, run: &dyn Fn(&mut Ir)| {
        is_freed |= name == "deallocate";
        if is_wanted {
            run(&mut ir);
        }
        let found =
            tilery_ir::verify::verify(&ir).map_err(|error| source.render(&error)).and_then(|()| observe(&ir, is_freed));
        let same = found
            .and_then(|found| if found == expected { Ok(()) } else { Err(format!("{found:?} is not {expected:?}")) });
        same.map_err(|problem| format!("after {name}: {problem}\n{}", ir.display(root)))
    };
    step("canonicalize", seed.is_multiple_of(3), &|ir| canonicalize(ir, root))?;
    step("eliminate_empty_tensors", seed.is_multiple_of(5), &|ir| buffers::eliminate_empty_tensors(ir, root))?;
    step("check_tensor_shapes", seed.is_multiple_of(7), &|ir| buffers::check_tensor_shapes(ir, root))?;
    step("bufferize", true, &|ir| buffers::bufferize(ir, root, &options).unwrap())?;
    step("hoist_from_loops", seed % 7 == 1, &|ir| buffers::hoist_from_loops(ir, root))?;
    step("deallocate", true, &|ir| buffers::deallocate(ir, root))?;
    step("canonicalize buffers", seed % 3 == 1, &|ir| canonicalize(ir, root))?;
    step("fold_alias_ops", seed % 5 == 1, &|ir| buffers::fold_alias_ops(ir, root))?;
    step("plan_memory", true, &|ir| drop(buffers::plan_memory(ir, root)))?;
    step("to_loops", true, &|ir| tilery_passes::structured::to_loops(ir, root).unwrap())?;
    step("lower_memref_ops", true, &|ir| buffers::lower_memref_ops(ir, root).unwrap())?;
    step("insert_checks", true, &|ir| buffers::insert_checks(ir, root))?;
    step("expand_strided_metadata", seed % 4 < 2, &|ir| buffers::expand_strided_metadata(ir, root))?;
    step("flatten", true, &|ir| buffers::flatten_with_lanes(ir, root, 4).unwrap())
}

/// The hash of everything that the program read.
fn observe(ir: &Ir, must_free: bool) -> Result<Option<u128>, String> {
    let finished =
        tilery_interp::run(ir, "main", vec![Datum::index(1)], &mut Vec::new()).map_err(|error| error.message)?;
    if must_free && !finished.leaks.is_empty() {
        return Err(format!("the allocations at {:?} leak", finished.leaks));
    }
    finished.results[0].scalar().map(Some).ok_or("the result is poison".to_owned())
}

const TYPES: [&str; 4] = ["tensor<8xi32>", "tensor<4xi32>", "tensor<2x2xi32>", "tensor<?xi32>"];
const LARGE: usize = 0;
const SMALL: usize = 1;
const SQUARE: usize = 2;
/// Has at least 4 elements, and may grow from trip to trip.
const OPEN: usize = 3;

struct Generator {
    state: u64,
    text: String,
    names: usize,
    /// The tensors in scope, with their kinds.
    tensors: Vec<(String, usize)>,
    /// The indices in scope, all from 0 to 3.
    indices: Vec<String>,
    /// The kinds of each function's arguments and results.
    functions: Vec<(Vec<usize>, Vec<usize>)>,
}

impl Generator {
    fn program(seed: u64) -> String {
        let (text, tensors, indices, functions) = Default::default();
        let mut this = Generator { state: seed, text, names: 0, tensors, indices, functions };
        this.line("memref.global \"private\" @hash : memref<i32> = dense<0>");
        for _ in 0..this.below(3) {
            this.function();
        }
        this.line("func.func @main(%one: index) -> i32 {");
        this.prologue();
        this.body(0);
        for (tensor, kind) in this.tensors.clone() {
            if this.below(3) == 0 {
                this.observe(&tensor, kind);
            }
        }
        this.line("%result = memref.load %hash[] : memref<i32>\nreturn %result : i32\n}");
        this.text
    }

    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn value(&mut self, op: &str) -> String {
        let name = self.name();
        self.line(&format!("{name} = {op}"));
        name
    }

    fn define(&mut self, kind: usize, op: &str) -> String {
        let name = self.value(op);
        self.tensors.push((name.clone(), kind));
        name
    }

    fn prologue(&mut self) {
        self.tensors.clear();
        self.line("%hash = memref.get_global @hash : memref<i32>\n%k = arith.constant 31 : i32");
        (0..5).for_each(|value| self.line(&format!("%c{value} = arith.constant {value} : index")));
        self.indices = ["%c0", "%c1", "%c2", "%c3", "%one"].map(str::to_owned).to_vec();
    }

    fn kinds(&mut self, most: usize) -> Vec<usize> {
        (0..1 + self.below(most)).map(|_| [LARGE, LARGE, SMALL, SMALL, SQUARE, OPEN, OPEN][self.below(7)]).collect()
    }

    fn index(&mut self) -> String {
        let at = self.below(self.indices.len());
        self.indices[at].clone()
    }

    fn scalar(&mut self) -> String {
        let number = self.names;
        self.value(&format!("arith.constant {number} : i32"))
    }

    fn condition(&mut self) -> String {
        let (x, y) = (self.index(), self.index());
        self.value(&format!("arith.cmpi sle, {x}, {y} : index"))
    }

    /// Usually one of the latest tensors of this kind.
    fn tensor(&mut self, kind: usize) -> String {
        let known: Vec<String> =
            self.tensors.iter().rev().filter(|entry| entry.1 == kind).map(|entry| entry.0.clone()).collect();
        match self.below(8) {
            choice if known.is_empty() || choice == 0 => self.fresh(kind),
            1..=4 => known[0].clone(),
            _ => known[self.below(known.len())].clone(),
        }
    }

    fn fresh(&mut self, kind: usize) -> String {
        let (ty, value) = (TYPES[kind], self.scalar());
        if kind == OPEN {
            let from = self.below(2);
            let source = self.tensor(from);
            return self.define(OPEN, &format!("tensor.cast {source} : {} to {ty}", TYPES[from]));
        }
        let op = match self.below(3) {
            0 => format!("arith.constant dense<{}> : {ty}", self.below(3)),
            1 => format!("tensor.splat {value} : {ty}"),
            _ => format!(
                "linalg.fill ins({value} : i32) outs({} : {ty}) -> {ty}",
                self.value(&format!("tensor.empty() : {ty}"))
            ),
        };
        self.define(kind, &op)
    }

    fn list(&mut self, kinds: &[usize]) -> Vec<String> {
        kinds.iter().map(|&kind| self.tensor(kind)).collect()
    }

    /// Brings new names for these kinds into scope.
    fn declare(&mut self, kinds: &[usize]) -> Vec<String> {
        let names: Vec<String> = kinds.iter().map(|_| self.name()).collect();
        self.tensors.extend(names.iter().cloned().zip(kinds.iter().copied()));
        names
    }

    fn observe(&mut self, tensor: &str, kind: usize) {
        let ty = TYPES[kind];
        let (index, end) = (self.name(), self.value(&format!("tensor.dim {tensor}, %c0 : {ty}")));
        self.line(&format!("scf.for {index} = %c0 to {end} step %c1 {{"));
        let element = self
            .value(&format!("tensor.extract {tensor}[{index}{}] : {ty}", if kind == SQUARE { ", %one" } else { "" }));
        let hash = self.value("memref.load %hash[] : memref<i32>");
        let hash = self.value(&format!("arith.muli {hash}, %k : i32"));
        let hash = self.value(&format!("arith.addi {hash}, {element} : i32"));
        self.line(&format!("memref.store {hash}, %hash[] : memref<i32>\n}}"));
    }

    fn body(&mut self, depth: usize) {
        for _ in 0..self.below(if depth == 0 { 10 } else { 5 }) {
            if depth < 3 && self.below(3 + depth) == 0 { self.control(depth + 1) } else { self.simple() }
        }
    }

    fn simple(&mut self) {
        let (kind, choice) = ([LARGE, SMALL, OPEN][self.below(3)], self.below(15));
        let (ty, tensor, index, value) = (TYPES[kind], self.tensor(kind), self.index(), self.scalar());
        let window = [format!("[{index}] [4] [1]"), "[0] [4] [1]".into(), "[4] [4] [1]".into(), "[1] [4] [2]".into()]
            [self.below(4)]
        .clone();
        let [large, small, square, open] = TYPES;
        let (kind, op) = match choice {
            0 => (kind, format!("tensor.insert {value} into {tensor}[{index}] : {ty}")),
            1 => (kind, format!("linalg.fill ins({value} : i32) outs({tensor} : {ty}) -> {ty}")),
            12 => {
                let border = format!("{{ ^bb0({}: index): tensor.yield {value} : i32 }}", self.name());
                (OPEN, format!("tensor.pad {} low[0] high[{index}] {border} : {open} to {open}", self.tensor(OPEN)))
            }
            13 => (SMALL, format!("tensor.extract_slice {}[0] [4] [1] : {open} to {small}", self.tensor(OPEN))),
            14 => (
                OPEN,
                format!(
                    "tensor.insert_slice {} into {}[0] [4] [1] : {small} into {open}",
                    self.tensor(SMALL),
                    self.tensor(OPEN)
                ),
            ),
            2 if kind != OPEN => (
                kind,
                format!(
                    "linalg.add ins({}, {} : {ty}, {ty}) outs({tensor} : {ty}) -> {ty}",
                    self.tensor(kind),
                    self.tensor(kind)
                ),
            ),
            3 => (SMALL, format!("tensor.extract_slice {}{window} : {large} to {small}", self.tensor(LARGE))),
            4 => (
                LARGE,
                format!(
                    "tensor.insert_slice {} into {}{window} : {small} into {large}",
                    self.tensor(SMALL),
                    self.tensor(LARGE)
                ),
            ),
            5 => {
                let whole = self.tensor(LARGE);
                self.define(SMALL, &format!("tensor.extract_slice {whole}{window} : {large} to {small}"));
                (0..self.below(3)).for_each(|_| self.simple());
                (
                    LARGE,
                    format!("tensor.insert_slice {} into {whole}{window} : {small} into {large}", self.tensor(SMALL)),
                )
            }
            6 => (
                SQUARE,
                format!(
                    "tensor.expand_shape {} [[0, 1]] output_shape [2, 2] : {small} into {square}",
                    self.tensor(SMALL)
                ),
            ),
            7 => (SMALL, format!("tensor.collapse_shape {} [[0, 1]] : {square} into {small}", self.tensor(SQUARE))),
            8 => (
                SQUARE,
                format!(
                    "linalg.transpose ins({} : {square}) outs({} : {square}) permutation = [1, 0]",
                    self.tensor(SQUARE),
                    self.tensor(SQUARE)
                ),
            ),
            9 => (kind, format!("arith.select {}, {tensor}, {} : {ty}", self.condition(), self.tensor(kind))),
            10 if !self.functions.is_empty() => {
                let callee = self.below(self.functions.len());
                return self.call(callee, "%c2");
            }
            _ => return self.observe(&tensor, kind),
        };
        self.define(kind, &op);
    }

    fn call(&mut self, callee: usize, depth: &str) {
        let (inputs, results) = self.functions[callee].clone();
        let arguments = self.list(&inputs).join(", ");
        let names = self.declare(&results).join(", ");
        self.line(&format!(
            "{names} = func.call @f{callee}(%one, {depth}, {arguments}) : (index, index, {}) -> ({})",
            types(&inputs),
            types(&results)
        ));
    }

    /// Runs `fill` in a scope of its own.
    fn scope<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        let lengths = (self.tensors.len(), self.indices.len());
        let result = fill(self);
        self.tensors.truncate(lengths.0);
        self.indices.truncate(lengths.1);
        result
    }

    /// Random ops, and then values of these kinds as `%a, %b : t, u`.
    fn passing(&mut self, kinds: &[usize], depth: usize) -> String {
        self.body(depth);
        format!("{} : {}", self.list(kinds).join(", "), types(kinds))
    }

    fn yielding(&mut self, kinds: &[usize], depth: usize) {
        let values = self.scope(|this| this.passing(kinds, depth));
        self.line(&format!("scf.yield {values}\n}}"));
    }

    fn control(&mut self, depth: usize) {
        let kinds = self.kinds(3);
        let (typed, inits, bound, condition) = (types(&kinds), self.list(&kinds), self.index(), self.condition());
        let results: Vec<String> = kinds.iter().map(|_| self.name()).collect();
        let (named, counter) = (results.join(", "), self.name());
        let assign = |names: Vec<String>| {
            names.iter().zip(&inits).map(|(name, init)| format!("{name} = {init}")).collect::<Vec<_>>().join(", ")
        };
        self.scope(|this| match this.below(7) {
            0 | 1 => {
                let carried = assign(this.declare(&kinds));
                this.line(&format!("{named} = scf.for {counter} = %c0 to {bound} step %c1 iter_args({carried}) -> ({typed}) {{"));
                this.indices.push(counter);
                this.yielding(&kinds, depth);
            }
            2 => {
                this.line(&format!("{named} = scf.if {condition} -> ({typed}) {{"));
                this.yielding(&kinds, depth);
                this.line("else {");
                this.yielding(&kinds, depth);
            }
            3 => {
                this.line(&format!("{named} = scf.index_switch {bound} -> {typed}"));
                for case in ["case 1 {", "case 2 {", "default {"] {
                    this.line(case);
                    this.yielding(&kinds, depth);
                }
            }
            4 => {
                let (last, again) = (this.name(), this.name());
                this.scope(|this| {
                    let carried = assign(this.declare(&kinds));
                    this.line(&format!("{named}, {last} = scf.while ({carried}, {counter} = %c0) : ({typed}, index) -> ({typed}, index) {{"));
                    let goes_on = this.value(&format!("arith.cmpi slt, {counter}, {bound} : index"));
                    let values = this.passing(&kinds, depth).replace(" :", &format!(", {counter} :"));
                    this.line(&format!("scf.condition({goes_on}) {values}, index\n}} do {{"));
                });
                let parameters = this.parameters(&kinds);
                this.line(&format!("^bb0({parameters}, {again}: index):"));
                let next = this.value(&format!("arith.addi {again}, %c1 : index"));
                let values = this.passing(&kinds, depth).replace(" :", &format!(", {next} :"));
                this.line(&format!("scf.yield {values}, index\n}}"));
            }
            5 => {
                this.line(&format!("{named} = scf.execute_region -> ({typed}) {{"));
                let values = this.blocks(&kinds, depth);
                this.line(&format!("scf.yield {values}\n}}"));
            }
            _ => {
                this.forall(depth);
                results.iter().zip(&inits).zip(&kinds).for_each(|((result, init), &kind)| this.line(&format!("{result} = tensor.cast {init} : {0} to {0}", TYPES[kind])));
                let done = this.tensor(LARGE);
                this.observe(&done, LARGE);
            }
        });
        self.tensors.extend(results.into_iter().zip(kinds));
    }

    fn forall(&mut self, depth: usize) {
        let ([large, small, ..], init) = (TYPES, self.tensor(LARGE));
        let (result, thread, shared) = (self.name(), self.name(), self.name());
        self.line(&format!("{result} = scf.forall ({thread}) in (2) shared_outs({shared} = {init}) -> {large} {{"));
        let start = self.value(&format!("arith.muli {thread}, %c4 : index"));
        let part = self.scope(|this| {
            this.define(SMALL, &format!("tensor.extract_slice {shared}[{start}] [4] [1] : {large} to {small}"));
            this.body(depth);
            this.tensor(SMALL)
        });
        self.line(&format!("scf.forall.in_parallel {{ tensor.parallel_insert_slice {part} into {shared}[{start}] [4] [1] : {small} into {large} }}\n}}"));
        self.tensors.push((result, LARGE));
    }

    fn parameters(&mut self, kinds: &[usize]) -> String {
        self.declare(kinds)
            .iter()
            .zip(kinds)
            .map(|(name, &kind)| format!("{name}: {}", TYPES[kind]))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// A loop of blocks with a branch in it. Returns values of these kinds for the last block to pass on.
    fn blocks(&mut self, kinds: &[usize], depth: usize) -> String {
        let (label, counter, bound) = (format!("^b{}", &self.name()[1..]), self.name(), self.index());
        let values = self.passing(kinds, depth).replace(" :", ", %c0 :");
        self.line(&format!("cf.br {label}head({values}, index)"));
        let parameters = self.parameters(kinds);
        self.line(&format!("{label}head({parameters}, {counter}: index):"));
        let goes_on = self.value(&format!("arith.cmpi slt, {counter}, {bound} : index"));
        self.body(depth + 1);
        self.line(&format!("cf.cond_br {goes_on}, {label}body, {label}exit\n{label}body:"));
        self.scope(|this| {
            let (condition, direct) = (this.condition(), this.passing(kinds, depth + 1));
            this.line(&format!("cf.cond_br {condition}, {label}side, {label}latch({direct})\n{label}side:"));
            let values = this.scope(|this| this.passing(kinds, depth + 1));
            let parameters = this.parameters(kinds);
            this.line(&format!("cf.br {label}latch({values})\n{label}latch({parameters}):"));
            let next = this.value(&format!("arith.addi {counter}, %c1 : index"));
            let values = this.passing(kinds, depth + 1).replace(" :", &format!(", {next} :"));
            this.line(&format!("cf.br {label}head({values}, index)\n{label}exit:"));
        });
        self.passing(kinds, depth + 1)
    }

    /// A function that may call itself, with a depth that counts down.
    fn function(&mut self) {
        let (number, inputs, results) = (self.functions.len(), self.kinds(3), self.kinds(3));
        self.tensors.clear();
        let (parameters, visibility) = (self.parameters(&inputs), ["private", ""][self.below(2)]);
        let arguments = self.tensors.clone();
        self.line(&format!(
            "func.func {visibility} @f{number}(%one: index, %depth: index, {parameters}) -> ({}) {{",
            types(&results)
        ));
        self.prologue();
        self.tensors = arguments;
        self.body(2);
        if self.below(3) == 0 {
            let early = self.list(&results).join(", ");
            self.line("%is_last = arith.cmpi eq, %depth, %c0 : index\ncf.cond_br %is_last, ^last, ^deeper");
            self.line(&format!(
                "^last:\nreturn {early} : {}\n^deeper:\n%less = arith.subi %depth, %c1 : index",
                types(&results)
            ));
            self.functions.push((inputs.clone(), results.clone()));
            self.call(number, "%less");
            self.functions.pop();
        }
        let values = if self.below(4) == 0 { self.blocks(&results, 2) } else { self.passing(&results, 2) };
        self.line(&format!("return {values}\n}}"));
        self.functions.push((inputs, results));
    }
}

fn types(kinds: &[usize]) -> String {
    kinds.iter().map(|&kind| TYPES[kind]).collect::<Vec<_>>().join(", ")
}
