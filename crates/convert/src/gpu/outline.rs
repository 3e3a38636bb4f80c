//! `gpu.launch` as a `gpu.launch_func` of a kernel in a module of its own.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::gpu::{self, Dimension, POSITION_ARGUMENTS};
use tilery_ir::{Attr, Builder, Ir, Mapping, Op, OpState, Position, Symbols, Type, Value};

pub fn outline_kernels(ir: &mut Ir, root: Op) {
    let mut tables: FxHashMap<Op, Symbols> = FxHashMap::default();
    for launch in ir.find_all::<gpu::Launch>(root) {
        let table = ir.symbol_table(launch.op);
        outline(ir, launch, table, tables.entry(table).or_insert_with(|| Symbols::of(ir, table)));
        ir.set_attr(table, "gpu.container_module", Attr::Unit);
    }
}

fn outline(ir: &mut Ir, launch: gpu::Launch, table: Op, symbols: &mut Symbols) {
    let owner = ir.ancestor_in(ir.body(table), launch.op).expect("the launch is inside its symbol table");
    let (name, captures) = (format!("{}_kernel", ir.symbol_name(owner).unwrap_or("main")), ir.captures(launch.op));
    let b = &mut Builder::before(ir, launch);
    b.position = Position::after(b, owner);
    let mut kernel = None;
    let body = b.region(&[], |b, _| kernel = Some(kernel_of(b, launch, &name, &captures)));
    let module = b.create(gpu::Module::on().attr("sym_name", Attr::string(&name)).region(body));
    copy_symbols(b, module, symbols);
    let path = Attr::Symbol([symbols.insert(b, module).into(), name.into()].into());
    let mut state = OpState { def: &gpu::LaunchFunc, ..OpState::like(b, launch) }.group(&captures).group(&[]);
    state.attrs.remove("workgroup_attributions");
    b.position = Position::Before(launch.op);
    b.replace_with(launch, state.attr("kernel", path));
}

fn kernel_of(b: &mut Builder<'_>, launch: gpu::Launch, name: &str, captures: &[Value]) -> Op {
    let body = launch.body(b);
    let (body, types) = (b.take_region(body), b.types_of(captures));
    let mut state = gpu::Func::on()
        .attr("sym_name", Attr::string(name))
        .attr("function_type", Attr::Type(Type::function(&*types, [])))
        .attr("gpu.kernel", Attr::Unit)
        .optional_attr("workgroup_attributions", b.attr(launch, "workgroup_attributions").cloned());
    for (attr, sizes) in
        ["known_grid_size", "known_block_size"].into_iter().zip(gpu::launch_sizes(b, launch.op).chunks(3))
    {
        let known = sizes.iter().map(|&size| b.constant_int(size).filter(|&size| i32::try_from(size).is_ok()));
        state = state.optional_attr(attr, known.collect::<Option<_>>().map(|sizes| Attr::DenseArray(Type::I32, sizes)));
    }
    let kernel = b.create(state.region(body));
    let entry = b.body(kernel);
    let start = Position::start(b, entry);
    let b = &mut b.at(start);
    let positions = [&gpu::BlockId, &gpu::ThreadId, &gpu::GridDim, &gpu::BlockDim];
    for index in 0..POSITION_ARGUMENTS {
        let argument = b.arguments(entry)[0];
        if !b.is_unused(argument) {
            let position = gpu::along(b, positions[index / 3], Dimension::ALL[index % 3]);
            b.replace_uses(argument, position);
        }
        b.remove_argument(entry, 0);
    }
    for (index, (&outer, ty)) in captures.iter().zip(types).enumerate() {
        let parameter = b.insert_argument(entry, index, ty);
        b.replace_uses_if(outer, parameter, |ir, usage| ir.ancestors(usage.op).any(|op| op == kernel));
    }
    for end in b.find_all::<gpu::Terminator>(kernel) {
        Builder::before(b, end).replace_with(end, gpu::Return::on(&[]));
    }
    kernel
}

/// Gives the module its own copy of each function and global that it refers to.
fn copy_symbols(b: &mut Builder<'_>, module: Op, symbols: &Symbols) {
    let (mut pending, mut copied, end) = (vec![module], FxHashSet::default(), Position::End(b.body(module)));
    while let Some(user) = pending.pop() {
        let attrs = b.descendants(user).into_iter().flat_map(|op| b.attrs(op).iter());
        let targets: Vec<Op> = attrs.filter_map(|(_, attr)| symbols.get(attr.as_symbol()?)).collect();
        for target in targets.into_iter().filter(|&target| copied.insert(target)) {
            pending.push(b.at(end).clone_op(target, &mut Mapping::default()));
        }
    }
}
