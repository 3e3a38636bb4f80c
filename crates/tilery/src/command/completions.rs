//! `tilery completions`

use std::io::{self, Write};

use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use tilery::Error;

use super::{CommandLine, driver, finish_printing};

pub fn completions(shell: Shell) -> Result<(), Error> {
    // `opt` reads its own arguments, so clap learns them only for this.
    let flag = |(name, about)| Arg::new(name).long(name).help(about).action(ArgAction::SetTrue);
    let with_flags = |opt: Command| {
        let opt = opt.mut_arg("arguments", |files| files.trailing_var_arg(false).value_hint(ValueHint::FilePath));
        opt.args(driver().flags().map(flag))
    };
    let (mut command, mut script) = (CommandLine::command().mut_subcommand("opt", with_flags), Vec::new());
    clap_complete::generate(shell, &mut command, "tilery", &mut script);
    finish_printing(io::stdout().write_all(&script))
}
