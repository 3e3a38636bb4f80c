//! Printing values to the standard output.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, AttrKind, EnumDef, Ir, Op, ensure, ops};

ops! {
    /// Prints a number or a vector and then a punctuation mark, by default a newline; or prints a string as it is.
    Print = "vector.print" {
        operands: { source: Opt = Where(|ty| ty.is_scalar() || ty.is_vector(), "a number or a vector") },
        attrs: { punctuation: Opt = Enum(&PUNCTUATION), stringLiteral: Opt = Str },
        syntax: "{?{source} : {source:type}?} {?str {stringLiteral}?} {@punctuation} {attrs}",
        directives: [Directive { name: "punctuation", parse: parse_mark, print: print_mark, attrs: &["punctuation"] }],
        effects: [Observable],
        verify: verify_print,
    }
}

pub(super) static PUNCTUATION: EnumDef = EnumDef {
    name: "vector.punctuation",
    cases: &[("no_punctuation", 0), ("newline", 1), ("comma", 2), ("open", 3), ("close", 4)],
    separator: None,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Punctuation {
    None,
    Newline,
    Comma,
    Open,
    Close,
}

impl Punctuation {
    pub fn attr(self) -> Attr {
        Attr::Enum(&PUNCTUATION, self as u32)
    }

    pub fn text(self) -> &'static str {
        ["", "\n", ", ", "( ", " )"][self as usize]
    }
}

impl Print {
    /// What follows the value. Nothing follows a string.
    pub fn mark(self, ir: &Ir) -> Punctuation {
        use Punctuation::*;
        let given =
            self.punctuation(ir).map_or(Newline, |mark| [None, Newline, Comma, Open, Close][mark.case() as usize]);
        if self.stringLiteral(ir).is_some() { None } else { given }
    }
}

fn parse_mark(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let mark =
        if p.eat("punctuation") { p.attr_of_kind(AttrKind::Enum(&PUNCTUATION))? } else { Punctuation::Newline.attr() };
    p.set_attr("punctuation", mark);
    Ok(())
}

fn print_mark(p: &mut Printer<'_>, op: Op) {
    let (ir, mark) = (p.ir, p.ir.attr(op, "punctuation").cloned().unwrap_or(Punctuation::Newline.attr()));
    // After a bare op name, the next op's result would be read as the value to print.
    let is_bare = ir.operands(op).is_empty() && ir.attr(op, "stringLiteral").is_none();
    if mark != Punctuation::Newline.attr()
        || (is_bare && ir.next_op(op).is_some_and(|next| !ir.results(next).is_empty()))
    {
        p.text("punctuation ");
        p.attr_of_kind(&mark, AttrKind::Enum(&PUNCTUATION));
    }
}

fn verify_print(ir: &Ir, print: Print) -> Verified {
    let is_alone = print.source(ir).is_none() || print.stringLiteral(ir).is_none();
    ensure!(ir, print, is_alone, "prints a value or a string, not both");
    Ok(())
}
