//! The `tilery` command.

fn main() -> std::process::ExitCode {
    tilery::command::main(std::env::args_os())
}
