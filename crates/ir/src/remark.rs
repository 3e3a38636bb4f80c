//! Why a pass made an op, kept for whoever asks.

use crate::{Ir, Loc, Op, Value, ValueDef};

#[derive(Clone, Copy, Debug)]
pub struct Remark {
    pub op: Op,
    /// In words, where `{value}` and `{place}` stand for the fields of those names.
    pub reason: &'static str,
    pub value: Option<Origin>,
    pub place: Option<Loc>,
}

/// A value, by the location of its op and its number there. That outlasts the op, and leads to a name in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Result(Loc, usize),
    Argument(Loc, usize),
}

impl Ir {
    /// Adds to [`Ir::remarks`], if they are being kept.
    pub fn remark(&mut self, op: Op, reason: &'static str, value: Option<Value>, place: Option<Loc>) {
        let value = self.remarks.as_ref().and(value).and_then(|value| self.origin(value));
        if let Some(remarks) = &mut self.remarks {
            remarks.push(Remark { op, reason, value, place });
        }
    }

    pub fn origin(&self, value: Value) -> Option<Origin> {
        Some(match self.value_def(value) {
            ValueDef::Result(op, number) => Origin::Result(self.loc(op), number),
            ValueDef::Argument(block, number) => Origin::Argument(self.loc(self.block_parent_op(block)?), number),
        })
    }
}
