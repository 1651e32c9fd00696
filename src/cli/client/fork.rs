//! Making a fork, and opening its CLI.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;

use super::backend::Backend;
use crate::Env;
use crate::cli::draw::output::note;
use crate::cli::draw::text;
use crate::error::blocking;
use crate::host::fork::NewSession;
use crate::host::question::{About, Request};
use crate::terminal;

/// Forks the conversation of `request`. From a popup the fork is opened in a pane, which
/// outlives the popup. Otherwise it is returned, to be [entered](enter).
pub(in crate::cli) async fn make(
    backend: &Backend,
    request: Request,
    env: &Env,
) -> anyhow::Result<Option<NewSession>> {
    let About::Found(parent) = &request.about else {
        anyhow::bail!("there is no agent conversation here to fork.");
    };
    let (beside, env) = (parent.pane.clone(), env.clone());
    let session = backend.own().await?.fork(request).await?;
    blocking(move || {
        if !terminal::around(&env).is_some_and(|it| it.is_floating()) {
            return Ok(Ok(Some(session)));
        }
        let notice = format!("btw: {}", text::printable(&session.notice));
        Ok(command(&session).and_then(|command| {
            let opened = terminal::open_pane(&env, beside.as_ref(), &command, &notice);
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
pub(in crate::cli) fn enter(session: &NewSession) -> anyhow::Result<()> {
    note(&session.notice);
    Err(command(session)?.exec()).with_context(|| format!("cannot run {}", session.spec.command))
}

fn command(NewSession { spec, forked, .. }: &NewSession) -> anyhow::Result<Command> {
    let mut command = Command::new(spec.program()?);
    command.args(&forked.args).args(&forked.routing).current_dir(&spec.cwd);
    command.env_clear().envs(&spec.env);
    Ok(command)
}
