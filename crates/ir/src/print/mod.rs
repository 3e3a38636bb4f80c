//! Writes MLIR's text form, laid out and named as `mlir-opt` does it.

mod names;
mod numbers;
mod op;
mod writer;

use std::{fmt, io};

pub use op::{Printer, RegionStyle};
pub use writer::Writer;

use crate::{AffineExpr, AffineMap, Attr, Ir, Op, Type};

/// The attribute under which an unregistered op keeps its `<{..}>`. No name in a file is empty.
pub const FOREIGN_PROPERTIES: &str = "";

#[derive(Clone, Default)]
pub struct PrintOptions {
    pub generic: bool,
    /// Spell maps and sets in place instead of through aliases.
    pub local_scope: bool,
    /// Leave out the data of constants with more elements than this.
    pub elide_larger_than: Option<usize>,
    /// The module's source, if each op is to show where in it the op comes from.
    pub locations: Option<std::sync::Arc<crate::Source>>,
}

/// Writes `op` as a file: aliases, the op, and the resources that it uses.
pub fn print(ir: &Ir, op: Op, options: &PrintOptions, out: &mut dyn io::Write) -> io::Result<()> {
    let mut printer = Printer::new(ir, op, options);
    printer.op(op);
    printer.text("\n");
    printer.into_writer().finish(out)
}

impl Ir {
    /// One op as text, for messages and debugging. Large constants are left out.
    pub fn display(&self, op: impl Into<Op>) -> String {
        let op = op.into();
        let options = PrintOptions { local_scope: true, elide_larger_than: Some(64), ..PrintOptions::default() };
        let scope = self.ancestors(op).find(|&op| self.def(op).has(crate::Traits::ISOLATED));
        let mut printer = Printer::new(self, scope.unwrap_or(op), &options);
        printer.op(op);
        printer.into_writer().into_string()
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        print(self, self.root(), &PrintOptions::default(), &mut bytes).map_err(|_| fmt::Error)?;
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}

macro_rules! display_with {
    ($($Item:ty => |$writer:ident, $item:ident| $write:expr;)*) => {$(
        impl fmt::Display for $Item {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let options = PrintOptions { local_scope: true, ..PrintOptions::default() };
                let (mut $writer, $item) = (Writer::new(&options), self);
                $write;
                f.write_str(&$writer.into_string())
            }
        }
    )*};
}

display_with! {
    Type => |writer, ty| writer.ty(*ty);
    Attr => |writer, attr| writer.attr(attr);
    AffineMap => |writer, map| writer.affine_map(map);
    AffineExpr => |writer, expr| writer.affine_expr(expr, &mut Writer::affine_var);
}
