//! Arrays in files and on the command line.

mod literal;
mod npy;
mod safetensors;

use std::path::Path;

use tilery_ir::Type;

use crate::{Array, Error};

/// The arrays that an argument names: `A.npy`, all of `A.safetensors` in the order of their names, one as
/// `A.safetensors:NAME`, or a literal such as `2x3xf32=1.5`.
pub fn read(argument: &str) -> Result<Vec<Array>, Error> {
    let (path, name) = match argument.split_once(".safetensors:") {
        Some((stem, name)) => (Path::new(&argument[..stem.len() + ".safetensors".len()]), Some(name)),
        None => (Path::new(argument), None),
    };
    if is_safetensors(path) {
        return safetensors::read(path, name).map_err(|problem| Error::in_file(path, problem));
    }
    match argument
        .split_once('=')
        .filter(|_| !path.exists() && path.extension().is_none_or(|extension| extension != "npy"))
    {
        Some((ty, values)) => {
            literal::parse(ty, values).map_err(|problem| Error::new(format!("in the input '{argument}': {problem}")))
        }
        None => npy::read(path).map_err(|problem| Error::in_file(path, problem)),
    }
    .map(|array| vec![array])
}

/// Fails if results of these types cannot be written to these files, which is best known before the run.
pub fn check_outputs(paths: &[impl AsRef<Path>], types: &[Type]) -> Result<(), Error> {
    for (path, types) in assign(paths, types)? {
        for element in types.iter().map(|ty| ty.element()) {
            if is_safetensors(path) && safetensors::dtype(element).is_none() {
                return Err(Error::in_file(path, format!("a .safetensors file cannot hold {element}")));
            }
            if !is_safetensors(path) && npy::descriptor(element).is_none() {
                let advice =
                    if safetensors::dtype(element).is_some() { "; name a .safetensors file instead" } else { "" };
                return Err(Error::in_file(path, format!("a .npy file cannot hold {element}{advice}")));
            }
        }
    }
    Ok(())
}

/// Writes one result to each file, or all of them to one `.safetensors` file. A file appears whole or not at all.
pub fn write(paths: &[impl AsRef<Path>], results: &[Array]) -> Result<(), Error> {
    check_outputs(paths, &results.iter().map(Array::element).collect::<Vec<_>>())?;
    for (path, arrays) in assign(paths, results)? {
        let written = tilery_opt::write_whole(path, |out| {
            if is_safetensors(path) { safetensors::write(arrays, out) } else { npy::write(&arrays[0], out) }
        });
        written.map_err(|error| Error::in_file(path, error))?;
    }
    Ok(())
}

fn assign<'a, T>(paths: &'a [impl AsRef<Path>], results: &'a [T]) -> Result<Vec<(&'a Path, &'a [T])>, Error> {
    match paths {
        [only] if is_safetensors(only.as_ref()) => Ok(vec![(only.as_ref(), results)]),
        _ if paths.is_empty() || paths.len() == results.len() => {
            Ok(paths.iter().map(AsRef::as_ref).zip(results.chunks(1)).collect())
        }
        _ => Err(Error::new(format!(
            "the number of outputs is {}, but that of the function's results is {}",
            paths.len(),
            results.len()
        ))),
    }
}

fn is_safetensors(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors"))
}

fn unsigned(bits: u32) -> Type {
    Type::new(tilery_ir::TypeKind::Int(bits, tilery_ir::Signedness::Unsigned))
}

/// The type that stands for `element` in files, which know neither `index` nor a difference between
/// signless and signed.
fn as_stored(element: Type) -> Type {
    match element.bits() {
        Some(bits) if element.is_int_or_index() && element != unsigned(bits) => Type::int(bits),
        _ => element,
    }
}

/// Keeps the text of a library error, without its prefix.
fn message(error: Error) -> String {
    error.to_string().trim_start_matches("error: ").to_owned()
}
