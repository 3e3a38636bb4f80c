//! What a module shows to the outside: its entry points and variables, and what it needs of a device.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tilery_dialects::spirv::keywords::{EXECUTION_MODE, EXECUTION_MODEL, MEMORY_MODEL, case};
use tilery_dialects::spirv::types::{Spirv, as_pointer, pointer};
use tilery_dialects::{func, spirv};
use tilery_ir::{Attr, Builder, Diagnostic, Ir, Op, Position, Type};

use super::types::integer;
use super::{Context, kernels, memory};

pub(super) const ENTRY_POINT: &str = "spirv.entry_point_abi";
pub(super) const VARIABLE: &str = "spirv.interface_var_abi";

/// Each capability that is known here, its number, and the extension that has it in SPIR-V 1.3.
pub(super) const CAPABILITIES: &[(&str, u32, &str)] = &[
    ("Matrix", 0, ""),
    ("Shader", 1, ""),
    ("Float16", 9, ""),
    ("Float64", 10, ""),
    ("Int64", 11, ""),
    ("Int16", 22, ""),
    ("Int8", 39, ""),
    ("GroupNonUniform", 61, ""),
    ("StorageBuffer16BitAccess", 4433, ""),
    ("StoragePushConstant16", 4435, ""),
    ("StorageBuffer8BitAccess", 4448, "SPV_KHR_8bit_storage"),
    ("StoragePushConstant8", 4450, "SPV_KHR_8bit_storage"),
    ("DenormPreserve", 4464, "SPV_KHR_float_controls"),
    ("SignedZeroInfNanPreserve", 4466, "SPV_KHR_float_controls"),
    ("RoundingModeRTE", 4467, "SPV_KHR_float_controls"),
    ("VulkanMemoryModel", 5345, "SPV_KHR_vulkan_memory_model"),
    ("CooperativeMatrixKHR", 6022, "SPV_KHR_cooperative_matrix"),
];

/// The numbers in the first brackets after `key`, in an attribute that is held as text.
pub(super) fn numbers_in(attr: &Attr, key: &str) -> Option<Vec<i64>> {
    let Attr::Opaque(text, _) = attr else { return None };
    let list = text.split_once(key)?.1.split_once(['[', '('])?.1.split_once([']', ')'])?.0;
    list.split(',').map(|number| number.trim().parse::<i32>().ok().map(i64::from)).collect()
}

/// Turns the arguments of each function that is marked as an entry point into variables of its module.
pub fn lower_abi(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let mut cx = Context { index: Type::I32, tables: FxHashMap::default(), kept: Default::default() };
    for function in ir.find_all::<spirv::Func>(root) {
        if ir.attr(function, ENTRY_POINT).is_some() {
            lower_entry(ir, &mut cx, function)?;
        }
    }
    Ok(())
}

fn lower_entry(ir: &mut Ir, cx: &mut Context, function: spirv::Func) -> Result<(), Diagnostic> {
    let (plain, table) = (func::Func { op: function.op }, ir.symbol_table(function.op));
    let sizes =
        kernels::workgroup_size(ir, function.op).ok_or_else(|| ir.error(function, "needs three workgroup sizes"))?;
    let (entry, name) = (plain.entry(ir).ok_or_else(|| ir.error(function, "needs a body"))?, plain.name(ir).to_owned());
    tilery_ir::ensure!(ir, function, plain.result_types(ir).is_empty(), "is an entry point, so it returns nothing");
    let b = &mut Builder::before(ir, function);
    // Variables must stay first in their function.
    let first = b.ops(entry).find(|&op| !b.is(op, &spirv::Variable));
    b.position = first.map_or(Position::End(entry), Position::Before);
    for (number, argument) in b.arguments(entry).to_vec().into_iter().enumerate() {
        let (ty, mut state) = (b.type_of(argument), spirv::GlobalVariable::on());
        match plain.argument_attr(b, number, VARIABLE).and_then(|abi| numbers_in(abi, "<")).as_deref() {
            Some(&[set, binding]) => {
                state = state
                    .attr("descriptor_set", Attr::integer(set, Type::I32))
                    .attr("binding", Attr::integer(binding, Type::I32));
            }
            _ if as_pointer(ty).is_some_and(|pointer| pointer.1 == "PushConstant") => {}
            _ => return Err(b.error(function, format!("needs a {VARIABLE} on argument {number}"))),
        }
        if ty.element() == Type::I1 {
            return Err(b.error(function, format!("cannot be passed an i1, as argument {number} is")));
        }
        let whole = if as_pointer(ty).is_some() {
            ty
        } else {
            pointer(Spirv::Struct(vec![(ty, Some(0))]).ty(), "StorageBuffer")
        };
        let mut value = memory::global(b, cx, &format!("{name}_arg_{number}"), whole, state);
        if whole != ty {
            let zero = integer(b, 0, Type::I32);
            let address = b.value(spirv::AccessChain::on(value, &[zero]).result(pointer(ty, "StorageBuffer")));
            value = b.value(spirv::Load::on(address));
        }
        b.replace_uses(argument, value);
    }
    (0..b.arguments(entry).len()).rev().for_each(|index| b.remove_argument(entry, index));
    plain.set_signature(b, &[], &[]);
    for attr in ["arg_attrs", ENTRY_POINT] {
        b.remove_attr(function, attr);
    }
    // Before SPIR-V 1.4, the interface has only the inputs.
    let inputs =
        b.find_all::<spirv::GlobalVariable>(table).into_iter().filter(|variable| variable.built_in(b).is_some());
    let interface = Attr::array(inputs.map(|variable| Attr::symbol(variable.sym_name(b).str())));
    b.position = Position::End(b.body(table));
    let model = case(&EXECUTION_MODEL, &["GLCompute"]);
    b.create(
        spirv::EntryPoint::on()
            .attr("execution_model", model)
            .attr("fn", Attr::symbol(&name))
            .attr("interface", interface),
    );
    let state = spirv::ExecutionMode::on().attr("fn", Attr::symbol(&name)).attr("values", spirv::numbers(&sizes));
    b.create(state.attr("execution_mode", case(&EXECUTION_MODE, &["LocalSize"])));
    Ok(())
}

/// The capabilities that a module uses.
pub fn capabilities(ir: &Ir, module: spirv::Module) -> Vec<&'static str> {
    let (mut found, mut types) = (BTreeSet::from(["Shader"]), rustc_hash::FxHashSet::default());
    ir.walk(module.op, &mut |op| {
        let declared = ir.attr(op, "type").and_then(Attr::as_type);
        for ty in ir.values_defined_by(op).map(|value| ir.type_of(value)).chain(declared) {
            if types.insert(ty) {
                note_type(ty, "", &mut found);
            }
        }
        if ir.attr(op, "built_in").and_then(Attr::as_str).is_some_and(|name| name.contains("ubgroup")) {
            found.insert("GroupNonUniform");
        }
        found.extend(ir.attr(op, "execution_mode").and_then(|mode| EXECUTION_MODE.keyword_of(mode.case())));
    });
    if found.contains("CooperativeMatrixKHR") || *module.memory_model(ir) == case(&MEMORY_MODEL, &["Vulkan"]) {
        found.insert("VulkanMemoryModel");
    }
    CAPABILITIES.iter().map(|row| row.0).filter(|name| found.contains(name)).collect()
}

fn note_type(ty: Type, class: &str, found: &mut BTreeSet<&'static str>) {
    match Spirv::of(ty) {
        Some(Spirv::Pointer { pointee, class }) => note_type(pointee, class, found),
        Some(Spirv::Array { element, .. }) => note_type(element, class, found),
        Some(Spirv::Struct(members)) => members.into_iter().for_each(|member| note_type(member.0, class, found)),
        Some(Spirv::Matrix { element, .. }) => {
            found.insert("CooperativeMatrixKHR");
            note_type(element, class, found);
        }
        None => {
            let (bits, is_float) = (ty.element().bits().unwrap_or(0), ty.element().is_float());
            let storage = match class {
                "StorageBuffer" => format!("StorageBuffer{bits}BitAccess"),
                _ => format!("Storage{class}{bits}"),
            };
            let names = [format!("{}{bits}", if is_float { "Float" } else { "Int" }), storage];
            found.extend(CAPABILITIES.iter().map(|row| row.0).filter(|known| names.iter().any(|name| name == known)));
        }
    }
}

/// Gives each module the version, the capabilities and the extensions that it needs.
pub fn update_requirements(ir: &mut Ir, root: Op) {
    for module in ir.get::<spirv::Module>(root).into_iter().chain(ir.find_all(root)) {
        let needed = capabilities(ir, module);
        let rows = CAPABILITIES.iter().filter(|row| needed.contains(&row.0) && !row.2.is_empty());
        let extensions: Vec<&str> = rows.map(|row| row.2).collect::<BTreeSet<_>>().into_iter().collect();
        let triple = format!("#spirv.vce<v1.3, [{}], [{}]>", needed.join(", "), extensions.join(", "));
        ir.set_attr(module, "vce_triple", Attr::Opaque(triple.into(), None));
        if needed.contains(&"VulkanMemoryModel") {
            ir.set_attr(module, "memory_model", case(&MEMORY_MODEL, &["Vulkan"]));
        }
    }
}
