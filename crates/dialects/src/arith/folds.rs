//! Folds.
use tilery_ir::{Folded, Ir, Op};
pub(crate) fn constants(_: &Ir, _: Op) -> Option<Folded> {
    None
}
pub(crate) use {
    constants as integer, constants as float, constants as cmpi, constants as cmpf, constants as unary,
    constants as cast, constants as extended, constants as select,
};
