//! Builds a function op by op, and calls it on a slice.

use tilery::dialects::func::{Func, Return};
use tilery::dialects::{arith, registry};
use tilery::ir::{Builder, DYNAMIC, Ir, Loc, Position};
use tilery::{Error, Module, Options, Type, View};

fn main() -> Result<(), Error> {
    let (mut ir, ty) = (Ir::new(registry().clone()), Type::tensor(&[DYNAMIC], Type::F32));
    let end = Position::End(ir.top());
    let mut b = Builder::new(&mut ir, end, Loc::default());
    let function = Func::build(&mut b, "square", &[ty], &[ty]);
    b.position = Position::End(b.body(function));
    let x = b.arguments(b.body(function))[0];
    let square = arith::binary(&mut b, &arith::MulF, x, x);
    b.create(Return::on(&[square]));

    let square = Module::from_ir(ir, None)?.compile(&Options::default())?;
    let results = square.call_into(&mut [View::new(&[3], &[1f32, 2.0, 3.0])?], &mut [])?;
    println!("{:?}", results[0].as_slice::<f32>().expect("the result is f32"));
    Ok(())
}
