//! Output files, which appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Writes a file under another name and then renames it, so that no reader sees a part of it and a
/// failure leaves the old file in place. A device or a pipe is written directly.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
    write_whole_if(path, |out| write(out).map(|()| true)).map(drop)
}

/// The file is kept only if `write` returns true.
pub(crate) fn write_whole_if(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<bool>,
) -> io::Result<bool> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|is_wanted| out.flush().map(|()| is_wanted))
    };
    let written = match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => File::create(path).and_then(|file| fill(&file)),
        existing => replace(path, existing.ok().map(|existing| existing.permissions()), fill),
    };
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write '{}': {error}", path.display())))
}

fn replace(
    path: &Path,
    permissions: Option<fs::Permissions>,
    fill: impl FnOnce(&File) -> io::Result<bool>,
) -> io::Result<bool> {
    // A symbolic link stays, and its target is replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".tilery").make_in(folder, |path| File::create_new(path))?;
    if !fill(draft.as_file())? {
        return Ok(false);
    }
    permissions.map_or(Ok(()), |permissions| draft.as_file().set_permissions(permissions))?;
    draft.persist(&path)?;
    Ok(true)
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    write_whole(&path, |out| out.write_all(b"old")).unwrap();
    write_whole(&path, |out| out.write_all(b"new").and(Err(io::Error::other("full")))).unwrap_err();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
