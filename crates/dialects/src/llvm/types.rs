//! LLVM's types. The core holds each as its text, which is taken apart here.

use tilery_ir::parse::parse_type;
use tilery_ir::{Type, TypeKind};

const PREFIX: &str = "llvm.";

/// The one spelling of a type: without the prefixes of the types inside it, and with even spacing.
pub(super) fn normalize(text: &str) -> Option<String> {
    if !text.starts_with(PREFIX) || text.contains('"') {
        return None;
    }
    let spaced = text.replace(',', ", ").split_whitespace().collect::<Vec<_>>().join(" ");
    let tight = [("< ", "<"), ("( ", "("), (" )", ")"), (" >", ">"), (" ,", ","), ("ptr<0>", "ptr")];
    let bare = [("<!llvm.", "<"), ("(!llvm.", "("), (" !llvm.", " ")];
    Some(tight.into_iter().chain(bare).fold(spaced, |text, (from, to)| text.replace(from, to)))
}

/// The type that is spelled `!llvm.` and then `text`.
pub fn named(text: &str) -> Type {
    Type::new(TypeKind::Opaque(format!("{PREFIX}{text}").into()))
}

pub fn pointer() -> Type {
    named("ptr")
}

fn text_of(ty: Type) -> Option<&'static str> {
    if let TypeKind::Opaque(text) = ty.kind() { text.strip_prefix(PREFIX) } else { None }
}

/// The text in the angle brackets, if `ty` is of this kind.
fn body(ty: Type, kind: &str) -> Option<&'static str> {
    text_of(ty)?.strip_prefix(kind)?.strip_prefix('<')?.strip_suffix('>')
}

/// How a type is spelled inside another.
fn inner_text(ty: Type) -> String {
    text_of(ty).map_or_else(|| ty.to_string(), str::to_owned)
}

fn inner_type(text: &str) -> Option<Type> {
    let is_own =
        ["ptr", "struct", "array", "void", "func", "token", "metadata"].iter().any(|kind| text.starts_with(kind));
    if is_own { Some(named(text)) } else { parse_type(text, crate::registry()).ok() }
}

/// Splits at each `separator` that no bracket encloses.
pub(crate) fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_split = move |character: char| {
        let is_outside = depth == 0;
        depth += i32::from("<([".contains(character)) - i32::from(">)]".contains(character));
        is_outside && character == separator
    };
    text.split(is_split).map(str::trim).filter(|item| !item.is_empty())
}

pub fn is_pointer(ty: Type) -> bool {
    text_of(ty) == Some("ptr") || body(ty, "ptr").is_some()
}

pub fn address_space(pointer: Type) -> Option<i64> {
    body(pointer, "ptr").map_or(Some(0), |space| space.parse().ok())
}

pub fn is_aggregate(ty: Type) -> bool {
    body(ty, "struct").or(body(ty, "array")).is_some()
}

/// Whether `ty` is a scalar for which `test` holds, or a vector of rank 1 of such.
pub fn is_made_of(ty: Type, test: impl Fn(Type) -> bool) -> bool {
    if ty.is_vector() { ty.rank() == 1 && test(ty.element()) } else { test(ty) }
}

pub fn is_value(ty: Type) -> bool {
    is_made_of(ty, |ty| ty.is_signless_int() || ty.is_float() || text_of(ty).is_some_and(|text| text != "void"))
}

pub fn array(length: usize, element: Type) -> Type {
    named(&format!("array<{length} x {}>", inner_text(element)))
}

pub fn structure(fields: &[Type]) -> Type {
    named(&format!("struct<({})>", fields.iter().copied().map(inner_text).collect::<Vec<_>>().join(", ")))
}

/// The length and the element type of an array.
pub fn as_array(ty: Type) -> Option<(i64, Type)> {
    let (length, element) = body(ty, "array")?.split_once('x')?;
    Some((length.trim().parse().ok()?, inner_type(element.trim())?))
}

/// The type of a field of a structure, or of an element of an array.
pub fn member(ty: Type, index: i64) -> Option<Type> {
    if let Some((length, element)) = as_array(ty) {
        return (0..length).contains(&index).then_some(element);
    }
    let fields = body(ty, "struct")?.split_once('(')?.1.strip_suffix(')')?;
    inner_type(split(fields, ',').nth(index.try_into().ok()?)?)
}

pub fn member_at(ty: Type, position: &[i64]) -> Option<Type> {
    position.iter().try_fold(ty, |ty, &index| member(ty, index))
}

/// The parts of a `!llvm.func`.
pub struct Function {
    pub inputs: Vec<Type>,
    /// Empty for `void`.
    pub results: Vec<Type>,
    pub is_variadic: bool,
}

impl Function {
    pub fn of(ty: Type) -> Option<Function> {
        let text = body(ty, "func")?;
        let result = split(text, '(').next()?;
        let mut inputs: Vec<&str> =
            split(text[result.len()..].trim().strip_prefix('(')?.strip_suffix(')')?, ',').collect();
        let is_variadic = inputs.pop_if(|last| *last == "...").is_some();
        let results = if result == "void" { Vec::new() } else { vec![inner_type(result)?] };
        Some(Function { inputs: inputs.into_iter().map(inner_type).collect::<Option<_>>()?, results, is_variadic })
    }

    pub fn ty(&self) -> Type {
        let inputs = self.inputs.iter().copied().map(inner_text).chain(self.is_variadic.then(|| "...".to_owned()));
        let result = self.results.first().map_or("void".to_owned(), |&ty| inner_text(ty));
        named(&format!("func<{result} ({})>", inputs.collect::<Vec<_>>().join(", ")))
    }
}
