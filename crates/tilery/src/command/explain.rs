//! `tilery explain`

use std::path::PathBuf;

use clap::CommandFactory;
use clap::error::ErrorKind;
use tilery::Error;

use super::bench::{profile, time};
use super::{CommandLine, Invocation};

pub fn explain(mut invocation: Invocation) -> Result<(), Error> {
    let is_page = |path: &mut PathBuf| {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"))
    };
    let pages: Vec<PathBuf> = invocation.outputs.extract_if(.., is_page).collect();
    let [path] = &pages[..] else {
        CommandLine::command().error(ErrorKind::MissingRequiredArgument, "explain needs one -o REPORT.html").exit()
    };
    let (inputs, function) = (invocation.read_inputs()?, invocation.compile()?);
    let times = time(&invocation, &function, &inputs)?;
    let (explanation, profile) = profile(&invocation, &function, &inputs, &times)?;
    let page = explanation.into_page(&profile)?;
    tilery_opt::write_whole(path, |out| out.write_all(page.as_bytes())).map_err(Error::new)
}
