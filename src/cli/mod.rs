//! The `btw` command. This file only reads the command line, and starts the subcommand.

mod args;
mod client;
mod commands;
mod draw;
mod overlay;
mod suggestions;

mod typos;
mod watch;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::CommandFactory;
use tracing_subscriber::EnvFilter;

use self::args::{Cli, Command, LookCommand};
use self::client::backend::Backend;
use self::client::caller;
use self::commands::{
    acp, ask, blame, completions, demo, doctor, fork, history, page, recap, resume, search, serve,
    sessions, show, status, wait,
};
use self::draw::output::{Usage, WRONG_USAGE, is_closed_pipe, note};
use self::draw::text;
use crate::host::archive::Wanted;
use crate::host::config::Home;
use crate::host::question::Caller;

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
            if error.is::<Usage>() { WRONG_USAGE.into() } else { ExitCode::FAILURE }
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
        Command::Look(command) => {
            let caller = caller()?;
            let backend = Backend::new(Home::find()?, caller.env.clone());
            let outcome = Box::pin(look(command, &backend, &caller)).await;
            backend.close().await;
            return outcome;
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

async fn look(
    command: LookCommand,
    backend: &Backend,
    caller: &Caller,
) -> anyhow::Result<ExitCode> {
    match command {
        LookCommand::Status { short: true, .. } => status::print_short(backend, caller).await?,
        LookCommand::Status { watch: false, json, .. } => {
            status::print(backend, caller, json).await?;
        }
        LookCommand::Status { json, exec, .. } => {
            return status::watch(backend, caller, json, exec).await;
        }
        LookCommand::Wait { session, timeout } => {
            return wait::run(backend, caller, session.as_deref(), timeout).await;
        }
        LookCommand::Recap { session, since, json } => {
            recap::run(backend, caller, session.as_deref(), since, json).await?;
        }
        LookCommand::Blame { place, json } => blame::run(backend, caller, &place, json).await?,
        LookCommand::Search { words, all, since, limit, json } => {
            let wanted = Wanted {
                limit: Some(limit.into()),
                ..search::wanted(caller, words.join(" "), all, since)
            };
            search::run(backend, wanted, json).await?;
        }
        LookCommand::Show { session, ranges, tail, json } => {
            show::run(backend, caller, session.as_deref(), &ranges, tail, json).await?;
        }
        LookCommand::Sessions { all, search: None, json } => {
            sessions::list(backend, caller, all, json).await?;
        }
        LookCommand::Sessions { all, search: Some(text), json } => {
            sessions::search(backend, caller, all, text, json).await?;
        }
        LookCommand::Resume { session } => resume::run(backend, caller, session.as_deref()).await?,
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
