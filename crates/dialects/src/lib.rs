//! The dialects: each op's declaration, with its syntax, its rules and its folds.

pub mod affine;
pub mod arith;
pub mod builtin;
pub mod cf;
pub mod complex;
pub mod func;
pub mod gpu;
pub mod index;
pub mod indices;
pub mod interfaces;
pub mod llvm;
pub mod math;
pub mod ml_program;
pub mod regions;
pub mod rt;
pub mod scalar;
pub mod scf;
pub mod spellings;
pub mod spirv;
pub mod ub;

pub mod bufferization;
pub mod memref;
pub mod shaped;
pub mod tensor;

pub mod iteration;
pub mod linalg;
pub mod permutation;
pub mod tm_tensor;
pub mod transform;
pub mod vector;

use std::sync::{Arc, LazyLock};

use tilery_ir::{Attr, OpDef, OpState, Registry, Type};

/// A registry of all of tilery's dialects, to which a caller may add its own.
pub fn new_registry() -> Registry {
    let mut registry = Registry::new(&builtin::Module, materialize);
    for ops in
        [builtin::OPS, func::OPS, math::OPS, cf::OPS, ub::OPS, rt::OPS, index::OPS, complex::OPS, ml_program::OPS]
    {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&index::PREDICATE]);
    scf::register(&mut registry);
    llvm::register(&mut registry);
    gpu::register(&mut registry);
    spirv::register(&mut registry);
    arith::register(&mut registry);
    affine::register(&mut registry);

    bufferization::register(&mut registry);
    memref::register(&mut registry);
    tensor::register(&mut registry);

    linalg::register(&mut registry);
    registry.add_ops(tm_tensor::OPS);
    vector::register(&mut registry);
    transform::register(&mut registry);
    spellings::register(&mut registry);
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
    match attr {
        Attr::Array(_) if ty.complex_part().is_some() => {
            return Some(complex::Constant::on().attr("value", attr).result(ty));
        }
        Attr::Symbol(_) if ty.signature().is_some() => {
            return Some(func::Constant::on().attr("value", attr).result(ty));
        }
        Attr::Int(..) if ty.is_int() && !ty.is_signless_int() => return None,
        _ => {}
    }
    (attr.value_type() == Some(ty)).then(|| arith::Constant::on().attr("value", attr))
}

#[test]
fn every_template_compiles() {
    registry().ops().iter().for_each(|def| def.check_template());
}
