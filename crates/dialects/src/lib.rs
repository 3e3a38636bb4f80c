//! The dialects: each op's declaration, with its syntax, its rules and its folds.

pub mod affine;
pub mod arith;
pub mod builtin;
pub mod cf;
pub mod func;
pub mod indices;
pub mod interfaces;
pub mod math;
pub mod regions;
pub mod rt;
pub mod scalar;
pub mod scf;
pub mod ub;

pub mod bufferization;
pub mod memref;
pub mod shaped;
pub mod tensor;

pub mod iteration;
pub mod linalg;
pub mod permutation;
pub mod vector;

use std::sync::{Arc, LazyLock};

use tilery_ir::{Attr, OpDef, OpState, Registry, Type};

/// A registry of all of tilery's dialects, to which a caller may add its own.
pub fn new_registry() -> Registry {
    let mut registry = Registry::new(&builtin::Module, materialize);
    for ops in [builtin::OPS, func::OPS, math::OPS, cf::OPS, ub::OPS, rt::OPS] {
        registry.add_ops(ops);
    }
    scf::register(&mut registry);
    arith::register(&mut registry);
    affine::register(&mut registry);

    bufferization::register(&mut registry);
    memref::register(&mut registry);
    tensor::register(&mut registry);

    linalg::register(&mut registry);
    vector::register(&mut registry);
    registry
}

/// The shared registry of all of tilery's dialects.
pub fn registry() -> &'static Arc<Registry> {
    static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| Arc::new(new_registry()));
    &REGISTRY
}

fn materialize(attr: Attr, ty: Type, _folded: &'static OpDef) -> Option<OpState> {
    if ub::is_poison_attr(&attr) {
        return Some(ub::poison_state(ty));
    }
    (attr.value_type() == Some(ty)).then(|| arith::Constant::on().attr("value", attr))
}

#[test]
fn every_template_compiles() {
    registry().ops().iter().for_each(|def| def.check_template());
}
