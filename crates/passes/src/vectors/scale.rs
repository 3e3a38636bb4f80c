//! Makes scalable vectors ones of fixed length.
//!
//! A program must work at any scale. With a scale of 1, legalization can still cut or pad each vector to the machine's.

use tilery_dialects::{arith, vector};
use tilery_ir::{Attr, Builder, Diagnostic, Ir, Op, Type, TypeKind, Value, ensure};

/// Sets `vector.vscale` to 1, and rewrites each type to match.
pub fn fix_scale(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    for op in ir.descendants(root) {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let values = blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(op));
        let values: Vec<(Value, Type)> = values.filter_map(|&value| Some((value, fixed(ir.type_of(value))?))).collect();
        values.into_iter().for_each(|(value, ty)| ir.set_type(value, ty));
        let attrs: Vec<_> = ir.attrs(op).iter().filter_map(|(name, attr)| Some((name, fixed_attr(attr)?))).collect();
        attrs.into_iter().for_each(|(name, attr)| ir.set_attr(op, name, attr));
    }
    for op in ir.descendants(root) {
        if ir.is(op, &vector::VScale) {
            let b = &mut Builder::before(ir, op);
            let one = arith::index_constant(b, 1);
            b.replace(op, &[one]);
        } else if ir.is(op, &vector::ScalableExtract) || ir.is(op, &vector::ScalableInsert) {
            to_strided_slice(ir, op)?;
        }
    }
    Ok(())
}

/// `ty` without scalable dimensions, if it has any.
fn fixed(ty: Type) -> Option<Type> {
    match ty.kind() {
        TypeKind::Vector { .. } => ty.is_scalable().then(|| Type::vector(ty.shape(), ty.element())),
        TypeKind::Tensor { element, .. } | TypeKind::MemRef { element, .. } => Some(ty.with_element(fixed(*element)?)),
        TypeKind::Function { inputs, results } => {
            let all = |types: &[Type]| types.iter().map(|&ty| fixed(ty).unwrap_or(ty)).collect();
            Some(Type::new(TypeKind::Function { inputs: all(inputs), results: all(results) })).filter(|&new| new != ty)
        }
        _ => None,
    }
}

fn fixed_attr(attr: &Attr) -> Option<Attr> {
    match attr {
        Attr::Type(ty) => fixed(*ty).map(Attr::Type),
        Attr::Elements(elements) => Some(Attr::Elements(elements.with_type(fixed(elements.ty())?))),
        _ => None,
    }
}

fn to_strided_slice(ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
    let (source, result) = (ir.operands(op)[0], ir.type_of(ir.result(op)));
    let (from, to) = (ir.type_of(source).shape()[0], result.shape()[0]);
    let is_insert = ir.is(op, &vector::ScalableInsert);
    let (length, room) = if is_insert { (from, to) } else { (to, from) };
    let start = ir.attr(op, "pos").expect("a run has a position").int();
    ensure!(ir, op, start >= 0 && start <= room - length, "reaches beyond the {room} elements of a scale of 1");
    let state = match is_insert {
        true => vector::InsertStridedSlice::on(source, ir.operands(op)[1]),
        false => vector::ExtractStridedSlice::on(source).attr("sizes", list(length)).result(result),
    };
    let b = &mut Builder::before(ir, op);
    let slice = b.value(state.attr("offsets", list(start)).attr("strides", list(1)));
    b.replace(op, &[slice]);
    Ok(())
}

fn list(entry: i64) -> Attr {
    Attr::Array([Attr::integer(entry, Type::I64)].into())
}
