//! A generated program, as statements that know what they use, so that it can be cut down.

use std::fmt;

use tilery::{Array, Type};

#[derive(Clone, Default)]
pub struct Program {
    pub statements: Vec<Statement>,
    /// The names and types of what `@main` returns.
    pub results: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Statement {
    /// The value that it defines, with its sign: `%v3`.
    pub name: String,
    pub ty: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// An argument of `@main`, and the bit patterns that it is called with.
    Input { shape: Vec<usize>, element: Type, bits: Vec<u128> },
    /// Ops in `@main`, and a function that they call.
    Code { text: String, function: String },
}

impl Program {
    pub fn inputs(&self) -> Vec<Array> {
        let array = |statement: &Statement| {
            let Kind::Input { shape, element, bits } = &statement.kind else { return None };
            let mut array = Array::zeros(shape, *element).expect("generated inputs are small");
            bits.iter().enumerate().for_each(|(position, &bits)| array.set_bits(position, bits));
            Some(array)
        };
        self.statements.iter().filter_map(array).collect()
    }

    /// For each tensor, first to last, the program that computes only that one.
    pub fn parts(&self) -> impl Iterator<Item = Program> {
        let tensors = self
            .statements
            .iter()
            .filter(|statement| statement.ty.starts_with("tensor") && matches!(statement.kind, Kind::Code { .. }));
        tensors.map(|last| {
            let (mut mentions, mut statements) = (format!("{} ", last.name), Vec::new());
            for statement in self.statements.iter().rev() {
                if mentions
                    .match_indices(&statement.name)
                    .any(|(at, name)| !mentions.as_bytes()[at + name.len()].is_ascii_digit())
                {
                    if let Kind::Code { text, .. } = &statement.kind {
                        mentions += text;
                        mentions += " ";
                    }
                    statements.insert(0, statement.clone());
                }
            }
            Program { statements, results: vec![(last.name.clone(), last.ty.clone())] }
        })
    }
}

/// The module, with its inputs in comments as `tilery run` takes them.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut arguments, mut body) = (Vec::new(), String::new());
        for Statement { name, ty, kind } in &self.statements {
            match kind {
                Kind::Input { shape, element, bits } => {
                    let sizes: String = shape.iter().map(|size| format!("{size}x")).collect();
                    let values: Vec<String> =
                        bits.iter().map(|&bits| tilery_dialects::scalar::format(bits, *element)).collect();
                    writeln!(f, "// --input={sizes}{element}={}", values.join(","))?;
                    arguments.push(format!("{name}: {ty}"));
                }
                Kind::Code { text, function } => {
                    f.write_str(function)?;
                    body += &format!("  {}\n", text.replace('\n', "\n  "));
                }
            }
        }
        let (names, types): (Vec<&str>, Vec<&str>) =
            self.results.iter().map(|(name, ty)| (name.as_str(), ty.as_str())).unzip();
        let (arguments, names, types) = (arguments.join(", "), names.join(", "), types.join(", "));
        writeln!(f, "func.func @main({arguments}) -> ({types}) {{\n{body}  return {names} : {types}\n}}")
    }
}
