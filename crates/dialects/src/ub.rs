//! The `ub` dialect: values and places that a program must not depend on.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::{Attr, Builder, Ir, OpState, Type, Value, ops};

ops! {
    /// An unspecified value.
    Poison = "ub.poison" {
        results: { result: One = Any },
        attrs: { value: One = Where(is_poison_attr, "#ub.poison") },
        traits: [CONSTANT],
        syntax: "{attrs} {@value} : {result:type}",
        directives: [Directive { name: "value", parse: parse_value, print: |_, _| {}, attrs: &["value"] }],
    }

    /// Ends a block that never runs; running it is an error.
    Unreachable = "ub.unreachable" {
        traits: [TERMINATOR],
        effects: [Observable],
        syntax: "{attrs}",
    }
}

const POISON: &str = "#ub.poison";

/// What a fold returns for a result that is poison.
pub fn poison_attr() -> Attr {
    Attr::Opaque(POISON.into(), None)
}

pub fn is_poison_attr(attr: &Attr) -> bool {
    matches!(attr, Attr::Opaque(text, _) if &**text == POISON)
}

pub fn is_poison(ir: &Ir, value: Value) -> bool {
    ir.producer::<Poison>(value).is_some()
}

pub fn poison(b: &mut Builder<'_>, ty: Type) -> Value {
    b.value(poison_state(ty))
}

pub(crate) fn poison_state(ty: Type) -> OpState {
    Poison::on().attr("value", poison_attr()).result(ty)
}

fn parse_value(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let value = if p.peek() == b'<' { p.angled(|p| p.attr())? } else { poison_attr() };
    p.set_attr("value", value);
    Ok(())
}
