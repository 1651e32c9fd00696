//! The `btw` command. This file only reads the command line, and starts the subcommand.

mod args;
mod client;
mod commands;
mod draw;
mod overlay;
mod suggestions;
mod tmux;
mod typos;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::CommandFactory;
use tracing_subscriber::EnvFilter;

use self::args::{Cli, Command};
use self::client::caller;
use self::commands::{
    acp, ask, completions, demo, doctor, fork, history, page, serve, sessions, show, status,
};
use self::draw::output::{is_closed_pipe, note};
use self::draw::text;
use crate::host::config::Home;

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    completions::answer_shell(Cli::command);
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
        Command::Serve { listen, json } => serve::run(listen, json).await?,
        Command::Page => page::run().await?,
        Command::Acp { harness } => acp::run(harness).await?,
        Command::Demo => Box::pin(demo::run()).await?,
        Command::Completions { shell } => completions::run(shell)?,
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
