//! The casts between converted and unconverted code, and the bookkeeping that all conversions share.

use tilery_dialects::builtin::UnrealizedCast;
use tilery_ir::{Builder, Ir, Loc, Op, Position, Type, Value};
use tilery_passes::PassOption;

/// `value` as a `ty`, which must be another spelling of the same data.
pub(crate) fn cast(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    b.folded(UnrealizedCast::on(&[value]).result(ty))
}

/// Gives a block argument or a result another type, and its users a cast back.
pub(crate) fn retype(ir: &mut Ir, value: Value, ty: Type, loc: Loc) {
    let old = ir.type_of(value);
    if old != ty {
        ir.set_type(value, ty);
        let position = Position::after_value(ir, value);
        let back = Builder::new(ir, position, loc).create(UnrealizedCast::on(&[value]).result(old));
        ir.replace_uses_if(value, ir.result(back), |_, usage| usage.op != back);
    }
}

/// Replaces `op` by `values`, cast to the types of its results.
pub(crate) fn replace(b: &mut Builder<'_>, op: Op, values: &[Value]) {
    b.position = Position::Before(op);
    let types = b.types_of(b.results(op));
    let values: Vec<Value> = values.iter().zip(types).map(|(&value, ty)| cast(b, value, ty)).collect();
    b.replace(op, &values);
}

/// Tells the ops that a pass made from those that it found. Handles only grow.
#[derive(Clone, Copy)]
pub(crate) struct Watermark(Op);

impl Watermark {
    pub fn of(ir: &Ir, root: Op) -> Watermark {
        let mut newest = root;
        ir.walk(root, &mut |op| newest = newest.max(op));
        Watermark(newest)
    }

    pub fn is_new(self, op: Op) -> bool {
        op > self.0
    }

    /// Drops the casts that undo each other, and whatever was made but is not used.
    pub fn tidy(self, ir: &mut Ir, root: Op) {
        tilery_passes::scalar::reconcile_casts(ir, root);
        for op in ir.descendants(root).into_iter().rev() {
            let is_ours = self.is_new(op) || ir.is(op, &UnrealizedCast);
            if is_ours && !ir.is_erased(op) && !ir.results(op).is_empty() && ir.is_dead(op) {
                ir.erase_op(op);
            }
        }
    }
}

/// An option of MLIR's that changes nothing here.
pub(crate) const fn accepted(name: &'static str, default: &'static str) -> PassOption {
    PassOption { name, about: "Accepted for MLIR's sake", default, choices: &[] }
}
