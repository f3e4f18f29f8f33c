//! The `igmc` command.

fn main() -> std::process::ExitCode {
    igmc::cli::run(std::env::args_os()).into()
}
