//! A pass as the command line sees it: a name, options in text, and a function.

use tilery_ir::diagnostic::suggest;
use tilery_ir::{Diagnostic, Ir, Op};

pub struct Pass {
    pub name: &'static str,
    pub about: &'static str,
    pub options: &'static [PassOption],
    /// Transforms what is inside the given op.
    pub run: fn(&mut Ir, Op, &Options) -> Result<(), Diagnostic>,
}

/// A pass without options, from a function that cannot fail or, with `?`, one that can.
macro_rules! pass {
    ($name:literal, $about:literal, $function:expr $(, $try:tt)?) => {
        Pass {
            name: $name,
            about: $about,
            options: &[],
            run: |ir, root, _| {
                $function(ir, root)$($try)?;
                Ok(())
            },
        }
    };
}
pub(crate) use pass;

pub struct PassOption {
    pub name: &'static str,
    pub about: &'static str,
    /// The value when the option is not given. "true" or "false" makes it a flag, and digits a number.
    pub default: &'static str,
    /// The allowed values, or any if empty.
    pub choices: &'static [&'static str],
}

impl PassOption {
    pub const fn flag(name: &'static str, about: &'static str) -> Self {
        Self { name, about, default: "false", choices: &[] }
    }

    fn accepts(&self, value: &str) -> bool {
        match self.default {
            _ if !self.choices.is_empty() => self.choices.contains(&value),
            "true" | "false" => matches!(value, "true" | "false" | "1" | "0"),
            default => default.parse::<i64>().is_err() || value.parse::<i64>().is_ok(),
        }
    }
}

/// The checked value of each option of one pass.
pub struct Options(Vec<(&'static str, String)>);

impl Pass {
    /// Reads `name=value flag ..`.
    pub fn parse_options(&self, text: &str) -> Result<Options, String> {
        let mut values: Vec<_> = self.options.iter().map(|option| (option.name, option.default.to_owned())).collect();
        for word in text.trim_matches(['"', '\'']).split_whitespace() {
            let (name, value) = word.split_once('=').unwrap_or((word, "true"));
            let value = value.trim_matches(['"', '\'', '{', '}']);
            let index = self.options.iter().position(|option| option.name == name).ok_or_else(|| {
                let nearest = suggest(name, self.options.iter().map(|option| option.name));
                format!("the pass '{}' has no option '{name}'{nearest}", self.name)
            })?;
            if !self.options[index].accepts(value) {
                return Err(format!("the option '{name}' of '{}' cannot be '{value}'", self.name));
            }
            values[index].1 = value.to_owned();
        }
        Ok(Options(values))
    }
}

impl Options {
    pub fn text(&self, name: &str) -> &str {
        let found = self.0.iter().find(|option| option.0 == name);
        &found.unwrap_or_else(|| panic!("the pass declares no option '{name}'")).1
    }

    pub fn flag(&self, name: &str) -> bool {
        matches!(self.text(name), "true" | "1")
    }

    pub fn number(&self, name: &str) -> i64 {
        self.text(name).parse().expect("an option with a number as its default takes numbers only")
    }
}
