//! `btw fork`, and the overlay's key for it.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, ensure};

use super::args::Ask;
use super::backend::Backend;
use super::{caller, note, subject, text, tmux};
use crate::Env;
use crate::conversation::find::tmux::Server;
use crate::error::blocking;
use crate::host::fork::Session;
use crate::host::home::Home;
use crate::host::inquiry::{About, Inquiry};
use crate::host::thread::Earlier;
use crate::meta::is_garbled;

pub(super) async fn run(session: Option<String>, provider: Option<String>) -> anyhow::Result<()> {
    let (caller, args) = (caller()?, Ask { provider, session, ..Ask::default() });
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    ensure!(
        has_terminal || Server::around(&caller.env).is_some(),
        "a fork opens an agent's own CLI, so it needs a terminal or tmux."
    );
    let backend = Backend::new(Home::find()?, caller.env.clone());
    let made = async {
        let config = backend.own().await?.setup().config().await?;
        let (mut parent, mut rivals) =
            subject::agent(args.session.as_deref(), None, &backend, &caller).await?;
        // Where btw has to guess, the agent that was just asked about is the likeliest.
        let last = subject::last_asked(&backend, &caller).await?.map(|it| it.conversation);
        if let Some(asked) = rivals.iter_mut().find(|it| Some(it.block()) == last) {
            std::mem::swap(asked, &mut parent);
        }
        subject::introduce(&parent, &rivals);
        let request =
            subject::request(&args, About::Found(parent.into()), Vec::new(), &caller, &config);
        make(&backend, Inquiry { earlier: Earlier::All, ..request }, &caller.env).await
    };
    let made = made.await;
    backend.close().await;
    made?.map_or(Ok(()), |session| enter(&session))
}

/// Forks the conversation of `request`. From a tmux popup the fork is opened in a pane, which
/// outlives the popup. Otherwise it is returned, to be [entered](enter).
pub(super) async fn make(
    backend: &Backend,
    request: Inquiry,
    env: &Env,
) -> anyhow::Result<Option<Session>> {
    let About::Found(parent) = &request.about else {
        anyhow::bail!("there is no agent conversation here to fork.");
    };
    let (beside, env) = (parent.tmux.clone(), env.clone());
    let session = backend.own().await?.fork(request).await?;
    blocking(move || {
        let Some(server) = Server::around(&env).filter(|it| !tmux::is_in_pane(it)) else {
            return Ok(Ok(Some(session)));
        };
        let beside = beside.filter(|it| it.socket == server.socket).map(|it| it.pane);
        let notice = format!("btw: {}", text::printable(&session.notice));
        Ok(command(&session).and_then(|command| {
            let opened = tmux::open_pane(&server, beside.as_deref(), &command, &notice);
            opened.map(|()| None).with_context(|| {
                format!(
                    "cannot open a pane for `{} {}`",
                    session.spec.command,
                    session.forked.args.join(" ")
                )
            })
        }))
    })
    .await?
}

/// Has the CLI take this process's place. It returns only if that fails.
pub(super) fn enter(session: &Session) -> anyhow::Result<()> {
    note(&session.notice);
    Err(command(session)?.exec()).with_context(|| format!("cannot run {}", session.spec.command))
}

fn command(Session { spec, forked, .. }: &Session) -> anyhow::Result<Command> {
    let mut command = Command::new(spec.program()?);
    command.args(&forked.args).args(&forked.routing).current_dir(&spec.cwd);
    command.env_clear().envs(spec.env.iter().filter(|(_, value)| !is_garbled(value)));
    Ok(command)
}
