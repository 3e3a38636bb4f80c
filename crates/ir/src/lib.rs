//! The intermediate representation: types, attributes, the op graph, MLIR's text form, the verifier
//! and the rewriter.
//!
//! This crate knows no dialect. Ops are declared elsewhere with [`ops!`], and one parser, one printer
//! and one verifier read those declarations.

pub mod affine;
pub mod attr;
pub mod builder;
mod clone;
pub mod decl;
pub mod diagnostic;
pub mod dominance;
pub mod elements;
mod few;
pub mod float;
pub mod formula;
mod graph;
mod intern;
mod macros;
pub mod parse;
pub mod print;
pub mod registry;
pub mod remark;
pub mod rewrite;
mod stack;
pub mod symbols;
mod syntax;
pub mod types;
pub mod verify;

pub use affine::{AffineExpr, AffineMap, IntegerSet};
pub use attr::{Attr, Attrs, EnumDef};
pub use builder::{Builder, OpState, Position};
pub use clone::Mapping;
pub use decl::{AttrKind, Constraint, Effect, Folded, OpDef, OpHandle, Traits};
pub use diagnostic::{Diagnostic, Loc, Source};
pub use elements::Elements;
pub use float::FloatKind;
pub use formula::{Formula, IndexExpr};
pub use graph::{Block, Ir, Op, Region, Use, Value, ValueDef};
pub use intern::intern;
pub use registry::Registry;
pub use rewrite::{Match, NoMatch, Patterns, Rewrite, Rewritten};
pub use stack::with_deep_stack;
pub use symbols::Symbols;
pub use types::{DYNAMIC, Layout, Signedness, Strided, Type, TypeKind};
