//! `btw resume`: from a conversation to the agent that has it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::cli::args::Ask;
use crate::cli::client::backend::Backend;
use crate::cli::client::subject;
use crate::cli::draw::output::note;
use crate::conversation::Conversation;
use crate::error::blocking;
use crate::host::question::{About, Caller, Intent};
use crate::provider::{self, known};
use crate::{os, terminal};

pub(in crate::cli) async fn run(
    backend: &Backend,
    caller: &Caller,
    session: Option<&str>,
) -> anyhow::Result<()> {
    let (mut conversation, rivals) = subject::agent(session, None, backend, caller).await?;
    for line in subject::introduction(&conversation, &rivals, None) {
        note(&line);
    }
    if conversation.live {
        return go_to(conversation, caller).await;
    }
    let folder = conversation
        .folder
        .clone()
        .context("its log does not name its folder, so btw cannot open it.")?;
    ensure!(
        folder.is_dir(),
        "its folder {} is gone. Restore that, or go on from here with `btw fork`.",
        folder.display()
    );
    conversation.account = conversation
        .account
        .take()
        .or_else(|| known::finder(&caller.env).account_of(&conversation));
    let mut command = command(&conversation, backend, caller).await?;
    let line = format!(
        "{} {}",
        conversation.provider,
        command.get_args().map(|it| it.to_string_lossy()).take(2).collect::<Vec<_>>().join(" ")
    );
    note(&format!("opening `{line}` in {}", folder.display()));
    backend.close().await;
    Err(command.current_dir(&folder).env("PWD", &folder).exec())
        .with_context(|| format!("cannot run `{line}`"))
}

/// A CLI that btw can run is held to the conversation's route, as a fork is.
async fn command(
    conversation: &Conversation,
    backend: &Backend,
    caller: &Caller,
) -> anyhow::Result<Command> {
    let (forker, mut session) = (known::forker(&conversation.provider), conversation.id.clone());
    if provider::is_only_read(&conversation.provider) {
        let mut command = Command::new(&conversation.provider);
        command.args(forker.reopen(&session, None)).env_clear().envs(conversation.env(&caller.env));
        return Ok(command);
    }
    let btw = backend.own().await?;
    if conversation.hosted {
        session =
            btw.chats().block(&session).await?.state.session.context(
                "that pane has no session of its CLI. Open it on the page of `btw serve`.",
            )?;
    }
    let about = About::Found(conversation.clone().into());
    let request = subject::request(&Ask::default(), about, Vec::new(), caller);
    let spec = btw.resolve(request, Intent::Resume).await?.question.spec;
    let mut command = Command::new(spec.program()?);
    command.args(forker.reopen(&session, Some(&spec))).env_clear().envs(&spec.env);
    Ok(command)
}

/// Two agents on one session would each write its log.
async fn go_to(conversation: Conversation, caller: &Caller) -> anyhow::Result<()> {
    let place = match (conversation.pane, conversation.pid) {
        (Some(pane), _) => {
            let (env, place) = (caller.env.clone(), pane.described());
            match blocking(move || Ok(terminal::go_to(&pane, &env))).await? {
                Ok(()) => format!("in {place}, which is now in front"),
                Err(why) => format!("in {place}. {why}"),
            }
        }
        (None, _) if conversation.hosted => {
            "as a pane of btw's. `btw page` prints the address of the page".into()
        }
        (None, Some(pid)) => {
            let device = os::input_of(pid).ok().filter(|it| it.starts_with("/dev/pts"));
            format!(
                "as process {pid}{}",
                device.map(|it| format!(", on the terminal {}", it.display())).unwrap_or_default()
            )
        }
        (None, None) => "in a terminal that btw cannot tell".into(),
    };
    note(&format!("it is running {place}"));
    Ok(())
}
