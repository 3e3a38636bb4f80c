//! Kernels, inline or as functions, and their launches.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{Argument, OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Ir, Op, Symbols, Type, Value, ensure, ops};

use super::{ASYNC, TOKEN, parse_async, print_async};
use crate::func;

/// A launch's body starts with the block's and the thread's position, and then the sizes of the grid and the block.
pub const POSITION_ARGUMENTS: usize = 12;

const GRID: [&str; 3] = ["grid_x", "grid_y", "grid_z"];
const BLOCK: [&str; 3] = ["block_x", "block_y", "block_z"];

ops! {
    /// Holds the functions that run on a device.
    Module = "gpu.module" {
        attrs: { sym_name: One = SymbolName, targets: Opt = Array },
        regions: { body: One },
        traits: [ISOLATED, SINGLE_BLOCK, NO_TERMINATOR, GRAPH_REGIONS, SYMBOL_TABLE, SYMBOL],
        syntax: "{sym_name} {?{targets}?} {attrs:keyword} {body}{@block}",
        directives: [crate::builtin::BLOCK],
    }

    /// A function of a device. After its parameters, its body takes its buffers of shared and of private memory.
    ///
    /// As in MLIR, `sym_name` and `workgroup_attributions` are not among its declared attributes.
    Func = "gpu.func" {
        attrs: {
            function_type: One = Where(|attr| attr.as_type().and_then(Type::signature).is_some(), "a function type"),
            known_block_size: Opt = DenseArray(Type::I32),
            known_grid_size: Opt = DenseArray(Type::I32),
            arg_attrs: Opt = Array,
            res_attrs: Opt = Array,
        },
        regions: { body: One },
        traits: [ISOLATED, SYMBOL],
        parents: ["gpu.module"],
        parse: parse_func,
        print: print_func,
        verify: verify_func,
    }

    /// Leaves a `gpu.func`.
    Return = "gpu.return" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["gpu.func"],
        syntax: "{attrs} {?{values} : {values:type}?}",
        verify: verify_return,
    }

    /// Runs its body once for each thread of each block of a grid.
    Launch = "gpu.launch" {
        operands: {
            dependencies: Many = TOKEN,
            grid_x: One = Index, grid_y: One = Index, grid_z: One = Index,
            block_x: One = Index, block_y: One = Index, block_z: One = Index,
            cluster_x: Opt = Index, cluster_y: Opt = Index, cluster_z: Opt = Index,
            shared_bytes: Opt = Is(Type::I32),
        },
        results: { token: Opt = TOKEN },
        regions: { body: One },
        effects: [Unknown],
        parse: parse_launch,
        print: print_launch,
        verify: verify_launch,
    }

    /// Ends the body of a `gpu.launch`.
    Terminator = "gpu.terminator" {
        traits: [TERMINATOR],
        parents: ["gpu.launch"],
        syntax: "{attrs}",
    }

    /// Ends the region of a `gpu.all_reduce`.
    Yield = "gpu.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }

    /// Runs a kernel function once for each thread of each block of a grid.
    LaunchFunc = "gpu.launch_func" {
        operands: {
            dependencies: Many = TOKEN,
            grid_x: One = Index, grid_y: One = Index, grid_z: One = Index,
            block_x: One = Index, block_y: One = Index, block_z: One = Index,
            cluster_x: Opt = Index, cluster_y: Opt = Index, cluster_z: Opt = Index,
            shared_bytes: Opt = Is(Type::I32),
            arguments: Many = Any,
            stream: Opt = Any,
        },
        results: { token: Opt = TOKEN },
        attrs: { kernel: One = Where(|attr| matches!(attr, Attr::Symbol(path) if path.len() == 2), "@module::@function") },
        effects: [Unknown],
        syntax: "{@async} {kernel} blocks in ({grid_x}, {grid_y}, {grid_z}) threads in ({block_x}, {block_y}, {block_z}) \
                 {?dynamic_shared_memory_size {shared_bytes}?} {@arguments} {attrs}",
        directives: [ASYNC, ARGUMENTS],
        verify: verify_no_clusters,
        verify_symbols: verify_kernel,
    }
}

/// The sizes of the grid and then of a block, for either kind of launch.
pub fn launch_sizes(ir: &Ir, launch: Op) -> Vec<Value> {
    GRID.iter().chain(&BLOCK).map(|name| ir.operands_named(launch, name)[0]).collect()
}

/// The buffers of shared memory and those of private memory, of a launch or a function.
pub fn attributions(ir: &Ir, op: Op) -> (&[Value], &[Value]) {
    let first = ir.get::<Func>(op).map_or(POSITION_ARGUMENTS, |func| func.inputs(ir).len());
    ir.arguments(ir.body(op))[first..].split_at(ir.attr(op, "workgroup_attributions").map_or(0, Attr::int) as usize)
}

impl Func {
    pub fn inputs(self, ir: &Ir) -> &'static [Type] {
        func::Func { op: self.op }.inputs(ir)
    }

    pub fn is_kernel(self, ir: &Ir) -> bool {
        ir.attr(self, "gpu.kernel").is_some()
    }
}

impl LaunchFunc {
    /// The function that `@module::@function` names. `symbols` are those around the launch.
    pub fn target(self, ir: &Ir, symbols: &Symbols) -> Option<Func> {
        let Attr::Symbol(path) = self.kernel(ir) else { return None };
        let mut functions = ir.children(symbols.get(&path[0])?).filter_map(|op| ir.get::<Func>(op));
        functions.find(|&func| ir.symbol_name(func) == Some(&path[1]))
    }
}

const ARGUMENTS: Directive = Directive {
    name: "arguments",
    parse: |p| {
        let typed = |p: &mut tilery_ir::parse::Parser<'_>| Ok((p.value_ref()?, p.colon_type()?));
        for (value, ty) in if p.eat("args") { p.delimited("(", ")", typed)? } else { Vec::new() } {
            p.add_operands("arguments", [value]);
            p.add_types("arguments", [ty]);
        }
        Ok(())
    },
    print: |p, op| print_typed_list(p, "args", LaunchFunc { op }.arguments(p.ir)),
    attrs: &[],
};

fn print_typed_list(p: &mut Printer<'_>, keyword: &str, values: &[Value]) {
    if !values.is_empty() {
        write!(p.space(), "{keyword}(");
        p.each(values, |p, &value| p.typed_values(&[value]));
        p.text(")");
    }
}

fn parse_attributions(p: &mut OpParser<'_, '_>, arguments: &mut Vec<Argument>) -> Parsed<()> {
    for keyword in ["workgroup", "private"] {
        let buffers = if p.eat(keyword) { p.delimited("(", ")", |p| Ok(p.argument()?.0))? } else { Vec::new() };
        if keyword == "workgroup" {
            p.set_attr("workgroup_attributions", Attr::i64(buffers.len() as i64));
        }
        arguments.extend(buffers);
    }
    Ok(())
}

fn print_attributions(p: &mut Printer<'_>, op: Op) {
    let (shared, private) = attributions(p.ir, op);
    print_typed_list(p, "workgroup", shared);
    print_typed_list(p, "private", private);
}

fn verify_attributions(ir: &Ir, op: Op, leading: &[Type]) -> Verified {
    let entry = ir.entry(ir.regions(op)[0]).ok_or_else(|| ir.error(op, "needs a body"))?;
    let found = ir.types_of(ir.arguments(entry));
    let buffers =
        found.strip_prefix(leading).ok_or_else(|| ir.error(op, format!("needs a body that takes {leading:?}")))?;
    let shared = ir.attr(op, "workgroup_attributions").map_or(Some(0), Attr::as_int).unwrap_or(-1);
    let fits =
        (0..=buffers.len() as i64).contains(&shared) && buffers.iter().all(|ty| ty.is_memref() && ty.is_ranked());
    ensure!(ir, op, fits, "needs a ranked memref for each buffer of shared or private memory");
    Ok(())
}

fn parse_func(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let name = p.symbol_name()?;
    p.set_attr("sym_name", Attr::string(&name));
    let func::Signature { mut arguments, inputs, results, .. } = func::parse_signature(p)?;
    p.set_attr("function_type", Attr::Type(Type::function(inputs, results)));
    parse_attributions(p, &mut arguments)?;
    if p.eat("kernel") {
        p.set_attr("gpu.kernel", Attr::Unit);
    }
    p.attrs_with_keyword()?;
    p.region(&arguments).map(drop)
}

fn print_func(p: &mut Printer<'_>, op: Func) {
    let ir = p.ir;
    p.space().symbol(ir.symbol_name(op).unwrap_or_default());
    func::print_signature(p, op.op, op.inputs(ir), false, func::Func { op: op.op }.result_types(ir));
    print_attributions(p, op.op);
    if op.is_kernel(ir) {
        p.space().text("kernel");
    }
    p.attrs_with_keyword(
        op,
        &["sym_name", "function_type", "workgroup_attributions", "gpu.kernel", "arg_attrs", "res_attrs"],
    );
    func::print_body(p, op.op);
}

fn verify_func(ir: &Ir, op: Func) -> Verified {
    ensure!(ir, op, ir.attr(op, "sym_name").and_then(Attr::as_str).is_some(), "needs a name");
    let returns = !func::Func { op: op.op }.result_types(ir).is_empty();
    ensure!(ir, op, !(returns && op.is_kernel(ir)), "is a kernel, so it returns nothing");
    for sizes in [op.known_block_size(ir), op.known_grid_size(ir)].into_iter().flatten() {
        ensure!(ir, op, sizes.ints().len() == 3, "needs three known sizes");
    }
    verify_attributions(ir, op.op, op.inputs(ir))
}

fn verify_return(ir: &Ir, op: Return) -> Verified {
    let wanted = func::Func { op: ir.parent_op(op).expect("the parent was checked") }.result_types(ir);
    ensure!(ir, op, ir.types_of(op.values(ir)) == wanted, "must return {wanted:?}");
    Ok(())
}

fn parse_launch(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    parse_async(p)?;
    let (mut arguments, mut sizes) = (Vec::new(), Vec::new());
    for (keyword, names) in [("blocks", GRID), ("threads", BLOCK)] {
        p.expect(keyword)?;
        let positions = crate::regions::parse_indices(p)?;
        p.expect("in")?;
        let pairs = p.delimited("(", ")", |p| Ok((p.value_ref()?, p.expect("=").and_then(|()| p.value_ref())?)))?;
        if positions.len() != 3 || pairs.len() != 3 {
            return Err(p.op_error(format!("needs three axes of {keyword}")));
        }
        arguments.extend(positions);
        for (group, (name, value)) in names.into_iter().zip(pairs) {
            p.add_operands(group, [value]);
            sizes.push(Argument { name, ty: Type::INDEX });
        }
    }
    arguments.extend(sizes);
    if p.eat("dynamic_shared_memory_size") {
        p.operands("shared_bytes")?;
    }
    parse_attributions(p, &mut arguments)?;
    p.region(&arguments)?;
    p.attrs()
}

fn print_launch(p: &mut Printer<'_>, op: Launch) {
    let ir = p.ir;
    let (arguments, sizes) = (ir.arguments(ir.body(op)), launch_sizes(ir, op.op));
    print_async(p, op.op);
    for (keyword, first) in [("blocks", 0), ("threads", 3)] {
        write!(p.space(), "{keyword}(");
        p.values(&arguments[first..first + 3]);
        p.text(")");
        crate::regions::print_assignments(p, "in ", &arguments[first + 6..first + 9], &sizes[first..first + 3]);
    }
    if let Some(bytes) = op.shared_bytes(ir) {
        p.text(" dynamic_shared_memory_size ");
        p.value(bytes);
    }
    print_attributions(p, op.op);
    p.space();
    p.region(op.body(ir), RegionStyle { arguments: false, terminator: true });
    p.attrs(op, &["workgroup_attributions"]);
}

fn verify_no_clusters(ir: &Ir, op: Op) -> Verified {
    let mut clusters = ["cluster_x", "cluster_y", "cluster_z"].into_iter().flat_map(|name| ir.operands_named(op, name));
    ensure!(ir, op, clusters.next().is_none(), "has clusters, which tilery lacks");
    Ok(())
}

fn verify_launch(ir: &Ir, op: Launch) -> Verified {
    verify_no_clusters(ir, op.op)?;
    verify_attributions(ir, op.op, &[Type::INDEX; POSITION_ARGUMENTS])?;
    for end in ir.blocks(op.body(ir)).iter().map(|&block| ir.terminator(block)) {
        ensure!(ir, end, ir.is(end, &Terminator) || !ir.successors(end).is_empty(), "cannot end a gpu.launch");
    }
    Ok(())
}

fn verify_kernel(ir: &Ir, op: LaunchFunc, symbols: &Symbols) -> Verified {
    let name = op.kernel(ir);
    let kernel = op.target(ir, symbols).filter(|func| func.is_kernel(ir));
    let wanted = kernel.ok_or_else(|| ir.error(op, format!("finds no kernel {name}")))?.inputs(ir);
    ensure!(ir, op, ir.types_of(op.arguments(ir)) == wanted, "must pass {wanted:?} to {name}");
    Ok(())
}
