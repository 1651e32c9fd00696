//! The `btw` command.

fn main() -> std::process::ExitCode {
    side_question::cli::main()
}
