//! The `btw` command.

mod advice;
mod args;
mod ask;
mod backend;
mod board;
mod completion;
mod demo;
mod doctor;
mod everyone;
mod fork;
mod format;
mod fullscreen;
mod history;
mod input;
mod live;
mod markdown;
mod overlay;
mod printer;
mod roster;
mod serve;
mod sessions;
mod show;
mod slips;
mod status;
mod subject;
mod table;
mod text;
mod tmux;
mod wrap;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use tracing_subscriber::EnvFilter;

use self::args::{Cli, Command};
use crate::host::home::Home;
use crate::host::inquiry::Caller;
use crate::meta::ambient_env;
use crate::{Error, ErrorKind};

const WRONG_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    completion::answer_shell(Cli::command);
    let cli =
        args::parse(&std::env::args_os().collect::<Vec<_>>()).unwrap_or_else(|error| error.exit());
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(run(cli));
            // A read of standard input cannot be cancelled, and must not hold up the exit.
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(status) => status,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let command = cli.command.unwrap_or(Command::Ask(cli.ask));
    let is_overlay = matches!(&command, Command::Ask(ask) if ask.question.is_empty());
    start_logging(if is_overlay { "off" } else { "side_question=warn" });
    match command {
        Command::Ask(ask) if is_overlay => {
            return overlay::run(Home::find()?, caller()?, &ask).await;
        }
        Command::Ask(ask) => return ask::run(&ask).await,
        Command::Doctor { json, timeout } => return doctor::run(json, timeout).await,
        Command::Fork { session, provider } => fork::run(session, provider).await?,
        Command::Status { json, watch } => return status::run(json, watch).await,
        Command::Show { session, numbers, json } => {
            show::run(session.as_deref(), &numbers, json).await?;
        }
        Command::Sessions { all, search, json } => {
            sessions::run(all, search.as_deref(), json).await?;
        }
        Command::History { action, session, json } => {
            history::run(action, session.as_deref(), json).await?;
        }
        Command::Serve { listen, json } => serve::serve(listen, json).await?,
        Command::Page => serve::page().await?,
        Command::Acp { harness } => serve::acp(harness).await?,
        Command::Demo => demo::run().await?,
        Command::Completions { shell } => completion::print_script(shell)?,
        Command::Man => clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn start_logging(default: &str) {
    // These libraries log whole messages, which hold prompts and keys.
    let filter =
        ["agent_client_protocol=off", "tungstenite=off", "tokio_tungstenite=off", "html5ever=off"]
            .into_iter()
            .filter_map(|directive| directive.parse().ok())
            .fold(
                EnvFilter::try_from_default_env().unwrap_or_else(|_| default.into()),
                EnvFilter::add_directive,
            );
    let colour = io::stderr().is_terminal() && text::wants_colour();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(colour)
        .with_writer(io::stderr)
        .init();
}

fn caller() -> crate::Result<Caller> {
    let cwd = std::env::current_dir().map_err(|cause| {
        Error::new(
            ErrorKind::FolderMissing,
            format!("cannot use the current folder: {cause}. Change to another."),
        )
    })?;
    Ok(Caller { cwd, env: ambient_env() })
}

/// Tells the user something, on standard error.
fn note(message: &str) {
    let _ = writeln!(io::stderr(), "btw: {}", text::printable(message));
}

/// Prints a line of text that may come from a log or a model.
fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::printable(line))
}

fn say_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::json(value))
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
