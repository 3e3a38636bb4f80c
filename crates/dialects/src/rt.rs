//! The `rt` dialect: what compiled code asks of tilery's runtime.

use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, Ir, Symbols, Type, Value, ensure, ops};

use crate::func;
use crate::scalar::{FloatFunction, Function, IntFunction};

/// On a `math.exp`, a promise that no argument is above zero.
pub const NEVER_POSITIVE: &str = "rt.never_positive";

ops! {
    /// Calls `@callee(%i, %arguments...)` for each `i` below `count`, in any order and on any thread.
    Parallel = "rt.parallel" {
        operands: { count: One = Index, arguments: Many = Any },
        attrs: { callee: One = SymbolRef },
        effects: [Unknown],
        syntax: "{callee}[{count}]({arguments}) {attrs} {?: {arguments:type}?}",
        verify_symbols: verify_callee,
    }

    /// Adds to `sum` the four products of the bytes of `unsigned` and of `signed`.
    DotBytes = "rt.dot_bytes" {
        operands: { unsigned: One = SameAs("result"), signed: One = SameAs("result"), sum: One = SameAs("result") },
        results: { result: One = Where(|ty| ty.element() == Type::I32 && (ty.is_vector() || !ty.is_shaped()), "i32, or a vector of that") },
        traits: [ELEMENTWISE],
        syntax: "{unsigned}, {signed}, {sum} {attrs} : {result:type}",
        interfaces: [&Function::Int(IntFunction::DotBytes)],
    }

    /// Multiplies by two to the power of `exponent`, rounded down, and rounds once.
    Scale = "rt.scale" {
        operands: { operand: One = SameAs("result"), exponent: One = SameAs("result") },
        results: { result: One = Where(|ty| [Type::F32, Type::F64].contains(&ty.element()) && (ty.is_vector() || !ty.is_shaped()), "f32 or f64, or a vector of that") },
        traits: [ELEMENTWISE],
        syntax: "{operand}, {exponent} {attrs} : {result:type}",
        interfaces: [&Function::Float(FloatFunction::Scale)],
    }

    /// How many elements the whole buffer under a view has room for.
    Length = "rt.length" {
        operands: { source: One = AnyMemRef },
        results: { result: One = Index },
        syntax: "{source} {attrs} : {source:type}",
    }

    /// A view of a memref of vectors or complex numbers in which their scalars make up further dimensions.
    Scalars = "rt.scalars" {
        operands: { source: One = Where(|ty| ty.is_memref() && ty.is_ranked(), "a ranked memref") },
        results: { result: One = Derived("source", crate::memref::scalar_view_type) },
        syntax: "{source} {attrs} : {source:type}",
    }
}

impl Parallel {
    pub fn build(b: &mut Builder<'_>, callee: &str, count: Value, arguments: &[Value]) -> Parallel {
        Parallel { op: b.create(Parallel::on(count, arguments).attr("callee", Attr::symbol(callee))) }
    }
}

fn verify_callee(ir: &Ir, parallel: Parallel, symbols: &Symbols) -> Verified {
    let callee = parallel.callee(ir);
    let found = func::resolve(ir, parallel.op, callee, symbols)?.function_type(ir).ty();
    let wanted = Type::function(ir.types_of(ir.operands(parallel)), []);
    ensure!(ir, parallel, found == wanted, "needs {callee} to have the type {wanted}, but it has {found}");
    Ok(())
}
