//! Arrays that are spelled out: `f32=1.5`, `2x3xf32=1.5` for a splat, or `2x2xi32=[[1, 2], [3, 4]]`.

use tilery_ir::Type;
use tilery_ir::parse::{parse_attr, parse_type};

use super::message;
use crate::Array;

pub fn parse(ty: &str, values: &str) -> Result<Array, String> {
    let ty = parse_type(&format!("tensor<{ty}>"), tilery_dialects::registry()).map_err(|error| error.message)?;
    if !ty.has_static_shape() {
        return Err("every size must be a number".into());
    }
    let shape: Vec<usize> = ty.shape().iter().map(|&extent| extent as usize).collect();
    let mut array = Array::zeros(&shape, ty.element()).map_err(message)?;
    let words = values.split([',', ' ', '[', ']']).filter(|word| !word.is_empty());
    let values: Vec<u128> = words.map(|word| scalar(word, ty.element())).collect::<Result<_, _>>()?;
    if values.len() != 1 && values.len() != array.len() {
        return Err(format!("a {ty} takes one value or {}, but there are {}", array.len(), values.len()));
    }
    (0..array.len()).for_each(|position| array.set_bits(position, values[position % values.len()]));
    Ok(array)
}

fn scalar(word: &str, ty: Type) -> Result<u128, String> {
    let bits = match (ty.float_kind(), word) {
        (Some(kind), _) => word.parse().ok().map(|value| kind.encode(value)),
        (_, "true" | "false") => (ty == Type::I1).then_some((word == "true").into()),
        _ => parse_attr(&format!("{word} : {ty}"), tilery_dialects::registry()).ok().and_then(|attr| attr.as_bits()),
    };
    bits.ok_or_else(|| format!("'{word}' is not a value of {ty}"))
}
