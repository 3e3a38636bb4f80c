//! An `opt` command with a dialect and a pass of its own: `toy-opt file.mlir --lower-toy --canonicalize`.

use std::process::ExitCode;
use std::sync::Arc;

use tilery_dialects::arith;
use tilery_ir::{Builder, Ir, Op, ops};
use tilery_opt::Driver;
use tilery_passes::Pass;

ops! {
    /// A float times itself.
    Square = "toy.square" {
        operands: { x: One = Where(|ty| ty.element().is_float(), "floats") },
        results: { result: One = SameAs("x") },
        syntax: "{x} {attrs} : {x:type}",
    }
}

static LOWER_TOY: Pass = Pass {
    name: "lower-toy",
    about: "Write the toy dialect as arith",
    options: &[],
    run: |ir, root, _| {
        lower(ir, root);
        Ok(())
    },
};

fn lower(ir: &mut Ir, root: Op) {
    for square in ir.find_all::<Square>(root) {
        let (x, mut b) = (square.x(ir), Builder::before(ir, square));
        let product = arith::binary(&mut b, &arith::MulF, x, x);
        b.replace(square, &[product]);
    }
}

fn main() -> ExitCode {
    let mut registry = tilery_dialects::new_registry();
    registry.add_ops(OPS);
    let mut driver = Driver { registry: Arc::new(registry), ..Driver::default() };
    driver.passes.push(&LOWER_TOY);
    driver.main(&std::env::args().skip(1).collect::<Vec<_>>())
}
