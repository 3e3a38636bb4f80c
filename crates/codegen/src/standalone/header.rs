//! The C header of a standalone program.

use std::collections::BTreeSet;
use std::fmt::Write;

use tilery_ir::{Diagnostic, Signedness, Type, TypeKind};

use super::Entry;
use super::interface::c_type;
use crate::Target;

/// Refuses an entry that C cannot call.
pub fn write(entry: &Entry<'_>, target: &Target) -> Result<String, Diagnostic> {
    let Entry { name, inputs, results, .. } = *entry;
    let refuse =
        |reason: String| Err(Diagnostic::new(entry.loc, format!("this function cannot be called from C, as {reason}")));
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return refuse("its name has other characters than letters, digits and _".into());
    }
    let all = || inputs.iter().chain(results).copied();
    if let Some(ty) = all().find(|&ty| c_type(ty).is_none()) {
        return refuse(format!("C has no {ty}; pass it in a tensor"));
    }
    let extra = if target.has_byte_dot() { " with VNNI" } else { "" };
    let mut text = format!(
        "/* Written by tilery, for {} ({}{extra}). Link with -lm -pthread. */\n\
         #ifndef TILERY_ENTRY_{name}\n#define TILERY_ENTRY_{name}\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n",
        target.processor.triple,
        target.processor.name(),
    );
    text.extend(all().filter(|ty| ty.is_shaped()).map(descriptor).collect::<BTreeSet<_>>());
    let result = match results {
        [] => None,
        &[only] => Some(format!("{} *result{}", type_name(only), remark(only))),
        _ => {
            let field = |(number, &ty): (usize, &Type)| format!("  {} result{number};{}\n", type_name(ty), remark(ty));
            let fields: String = results.iter().enumerate().map(field).collect();
            _ = writeln!(text, "typedef struct {{\n{fields}}} tilery_{name}_results;\n");
            Some(format!("tilery_{name}_results *results"))
        }
    };
    let argument = |(number, &ty): (usize, &Type)| match ty.is_shaped() {
        true => format!("const {} *argument{number}{}", type_name(ty), remark(ty)),
        false => format!("{} argument{number}", type_name(ty)),
    };
    let list = |result: Option<&String>| {
        let list: Vec<String> = result.cloned().into_iter().chain(inputs.iter().enumerate().map(argument)).collect();
        if list.is_empty() { "void".into() } else { format!("\n    {}", list.join(",\n    ")) }
    };
    _ = writeln!(
        text,
        "/* Returns NULL, or the text of the check that failed, and then sets no result.\n   \
         Pass the `allocated` of each result to free(). */\nconst char *tilery_{name}({});\n",
        list(result.as_ref())
    );
    let (about, returned, list) = match entry.scalar_result() {
        Some(ty) => ("A check that fails is printed, and aborts", type_name(ty) + " ", list(None)),
        None => ("It returns the error in place of void", "const char *".into(), list(result.as_ref())),
    };
    _ = writeln!(text, "/* The same, by MLIR's convention. {about}. */\n{returned}_mlir_ciface_{name}({list});\n");
    Ok(text + "#ifdef __cplusplus\n}\n#endif\n#endif\n")
}

/// A type without its attributes, whose strings could end the comment.
fn remark(ty: Type) -> String {
    let size = |&size: &i64| if size < 0 { "?x".into() } else { format!("{size}x") };
    let shape: String = ty.shape().iter().map(size).collect();
    if ty.is_shaped() { format!(" /* {shape}{} */", ty.element()) } else { String::new() }
}

fn type_name(ty: Type) -> String {
    let element = ty.element().to_string().replace('<', "_").replace('>', "");
    if ty.is_shaped() { format!("tilery_memref_{}d_{element}", ty.rank()) } else { element_name(ty) }
}

/// A float that C lacks is its bits, and a complex number is its two parts.
fn element_name(ty: Type) -> String {
    let bits = 8 * ty.byte_size().expect("the entry takes numbers");
    match *ty.kind() {
        _ if ty == Type::F32 => "float".into(),
        _ if ty == Type::F64 => "double".into(),
        TypeKind::Complex(part) => element_name(part),
        TypeKind::Int(1, _) => "bool".into(),
        TypeKind::Float(_) | TypeKind::Int(_, Signedness::Unsigned) => format!("uint{bits}_t"),
        _ => format!("int{bits}_t"),
    }
}

/// Several headers may define the same one.
fn descriptor(ty: Type) -> String {
    let (name, element, rank) = (type_name(ty), element_name(ty.element()), ty.rank());
    let shape =
        if rank == 0 { String::new() } else { format!("  int64_t sizes[{rank}];\n  int64_t strides[{rank}];\n") };
    format!(
        "#ifndef DEFINED_{name}\n#define DEFINED_{name}\ntypedef struct {{\n  {element} *allocated;\n  \
         {element} *aligned;\n  int64_t offset;\n{shape}}} {name};\n#endif\n\n"
    )
}
