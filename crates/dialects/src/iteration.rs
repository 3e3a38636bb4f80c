//! Indexing maps and iterator types, as `linalg.generic` and `vector.contract` carry and spell them.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::{AffineMap, Attr, AttrKind, Attrs, EnumDef, Ir, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IteratorType {
    Parallel,
    Reduction,
}

pub(crate) const fn iterator_enum(name: &'static str) -> EnumDef {
    EnumDef { name, cases: &[("parallel", 0), ("reduction", 1)], separator: None }
}

pub(crate) const MAPS: AttrKind = AttrKind::Where(
    |attr| attr.as_array().is_some_and(|items| items.iter().all(|item| item.as_map().is_some())),
    "a list of affine maps",
);

pub(crate) fn maps(list: &Attr) -> Vec<AffineMap> {
    list.items().iter().map(|map| map.map().clone()).collect()
}

pub(crate) fn maps_attr(maps: &[AffineMap]) -> Attr {
    Attr::array(maps.iter().cloned().map(Attr::Map))
}

pub(crate) fn iterators(list: &Attr, def: &'static EnumDef) -> Option<Vec<IteratorType>> {
    let of_item = |item: &Attr| {
        let mut all = [IteratorType::Parallel, IteratorType::Reduction].into_iter();
        all.find(|&iterator| *item == Attr::Enum(def, iterator as u32))
    };
    list.as_array()?.iter().map(of_item).collect()
}

pub(crate) fn iterators_attr(iterators: &[IteratorType], def: &'static EnumDef) -> Attr {
    Attr::array(iterators.iter().map(|&iterator| Attr::Enum(def, iterator as u32)))
}

/// Reads a dictionary, or an alias of one, in which iterator types are strings.
pub(crate) fn parse_dictionary(p: &mut OpParser<'_, '_>, def: &'static EnumDef) -> Parsed<()> {
    let attrs = match p.peek() {
        b'{' => p.dictionary()?,
        _ => {
            p.attr()?.as_dict().cloned().ok_or_else(|| p.op_error("starts with a dictionary of its maps and loops"))?
        }
    };
    let as_case = |item: &Attr| {
        item.as_str().and_then(|word| def.value_of(word)).map_or(item.clone(), |case| Attr::Enum(def, case))
    };
    for (name, attr) in attrs.iter() {
        let items = attr.as_array().filter(|_| name == "iterator_types");
        p.set_attr(name, items.map_or_else(|| attr.clone(), |items| Attr::array(items.iter().map(as_case))));
    }
    Ok(())
}

/// The attributes `names` of `op`, as that dictionary spells them.
pub(crate) fn spelled_attrs(ir: &Ir, op: Op, names: &[&str]) -> Attrs {
    let as_word = |item: &Attr| Attr::string(if item.as_case() == Some(0) { "parallel" } else { "reduction" });
    let spell = |(name, attr): (&'static str, &Attr)| match name {
        "iterator_types" => (name, Attr::array(attr.items().iter().map(as_word))),
        _ => (name, attr.clone()),
    };
    ir.attrs(op).iter().filter(|(name, _)| names.contains(name)).map(spell).collect()
}
