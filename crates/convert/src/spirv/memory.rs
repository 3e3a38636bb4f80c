//! Memrefs with static strides, as pointers to flat arrays.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::indices;
use tilery_dialects::spirv::keywords::{STORAGE_CLASS, case};
use tilery_dialects::spirv::{self, types::pointer};
use tilery_ir::{Attr, Builder, IndexExpr, Op, OpState, Position, Symbols, Traits, Type, Value};
use tilery_passes::scalar::build_arithmetic;

use super::types::{integer, storage_class};
use super::{Context, Converted};

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let (operands, ty) = (b.operands(op).to_vec(), b.results(op).first().map(|&result| b.type_of(result)));
    let value = match b.name(op) {
        "memref.alloc" | "memref.alloca" => allocate(b, cx, ty?)?,
        "memref.dealloc" if storage_class(b.type_of(operands[0])) == Some("Workgroup") => return Some(Vec::new()),
        "memref.cast" if cx.lower(ty?) == cx.lower(b.type_of(operands[0])) => cx.value(b, operands[0]),
        "memref.load" => {
            let address = address(b, cx, op);
            let value = b.value(spirv::Load::on(address));
            if ty? != Type::I1 {
                return Some(vec![value]);
            }
            let zero = arith::zero(b, Type::I8);
            arith::cmpi(b, IntPredicate::Ne, value, zero)
        }
        "memref.store" => {
            let value = if b.type_of(operands[0]) == Type::I1 {
                arith::convert(b, operands[0], Type::I8, true)
            } else {
                operands[0]
            };
            let state = spirv::Store::on(address(b, cx, op), cx.value(b, value));
            b.create(state);
            return Some(Vec::new());
        }
        _ => return None,
    };
    Some(vec![value])
}

/// The pointer to the element at the `indices` of `op`, in its operand `memref`.
pub(super) fn address(b: &mut Builder<'_>, cx: &Context, op: Op) -> Value {
    const CHECKED: &str = "the memref was checked to have a type in SPIR-V";
    let memref = b.operands_named(op, "memref")[0];
    let (ty, layout) = (b.type_of(memref), b.type_of(memref).strided().expect(CHECKED));
    let steps = b.operands_named(op, "indices").iter().zip(layout.strides);
    let position = steps
        .fold(IndexExpr::constant(layout.offset), |sum, (&index, stride)| sum + indices::shallow(b, index) * stride);
    let position = build_arithmetic(b, &position);
    let (buffer, path) = (cx.value(b, memref), [integer(b, 0, Type::I32), cx.value(b, position)]);
    let result = pointer(cx.stored(ty.element()).expect(CHECKED), storage_class(ty).expect(CHECKED));
    b.value(spirv::AccessChain::on(buffer, &path).result(result))
}

/// Memory of a workgroup or of one thread.
pub(super) fn allocate(b: &mut Builder<'_>, cx: &mut Context, memref: Type) -> Option<Value> {
    let ty = cx.lower(memref);
    match storage_class(memref)? {
        "Workgroup" | "Private" => Some(global(b, cx, "memory", ty, spirv::GlobalVariable::on())),
        "Function" => {
            let inner = b.block_parent_op(b.position.block(b))?;
            let function = b.ancestors(inner).find(|&op| b.def(op).has(Traits::ISOLATED))?;
            let start = Position::start(b, b.body(function));
            Some(
                b.at(start)
                    .value(spirv::Variable::on().attr("storage_class", case(&STORAGE_CLASS, &["Function"])).result(ty)),
            )
        }
        _ => None,
    }
}

/// The address of a variable of the module, which is new unless it is a built-in.
pub(super) fn global(b: &mut Builder<'_>, cx: &mut Context, name: &str, ty: Type, state: OpState) -> Value {
    let table = b.block_parent_op(b.position.block(b)).map_or(b.root(), |op| b.symbol_table(op));
    let symbols = cx.tables.entry(table).or_insert_with(|| Symbols::of(b, table));
    let wanted = state.attrs.get("built_in");
    let name = match symbols.get(name).filter(|&known| wanted.is_some() && b.attr(known, "built_in") == wanted) {
        Some(_) => name.to_owned(),
        None => {
            let start = Position::start(b, b.body(table));
            let variable = b.at(start).create(state.attr("sym_name", Attr::string(name)).attr("type", Attr::Type(ty)));
            symbols.insert(b, variable)
        }
    };
    b.value(spirv::AddressOf::on().attr("variable", Attr::symbol(&name)).result(ty))
}
