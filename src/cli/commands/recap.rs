//! `btw recap`: what an agent did, from its log alone.

use std::time::Duration;

use crate::cli::client::backend::Backend;
use crate::cli::client::subject;
use crate::cli::draw::output::{note, say, say_json};
use crate::cli::draw::{recap, table, text};
use crate::clock::ms_ago;
use crate::error::blocking;
use crate::host::archive::SessionRecap;
use crate::host::question::Caller;

pub(in crate::cli) async fn run(
    backend: &Backend,
    caller: &Caller,
    session: Option<&str>,
    since: Option<Duration>,
    json: bool,
) -> anyhow::Result<()> {
    let (archive, cwd) = (backend.archive().await?, caller.cwd.clone());
    let mut chosen = None;
    if session.is_some() || since.is_none() {
        let (conversation, rivals) = subject::agent(session, None, backend, caller).await?;
        if let Some(line) = subject::guess(&rivals) {
            note(&line);
        }
        chosen = Some(conversation);
    }
    let read = blocking(move || {
        let since_ms = since.map_or(0, ms_ago);
        let mut conversations =
            chosen.map_or_else(|| archive.active(&cwd, since_ms), |it| vec![it]);
        conversations.retain(|it| it.modified_ms >= since_ms);
        let mut recaps = archive.recaps(&conversations);
        // A file can be touched, or copied, long after its last entry.
        recaps.retain(|it| {
            it.as_ref().map_or(true, |it| it.recap.latest_ms.is_none_or(|ms| ms >= since_ms))
        });
        Ok(recaps)
    });
    let mut recaps = Vec::new();
    for recap in read.await? {
        match recap {
            Ok(recap) => recaps.push(recap),
            Err(error) if since.is_some() => note(&error.message),
            Err(error) => return Err(error.into()),
        }
    }
    if recaps.is_empty() {
        note("no conversation of this project was active then. `btw sessions` lists earlier ones.");
    }
    if json {
        return Ok(say_json(&recaps)?);
    }
    for (at, recap) in recaps.iter().enumerate() {
        (0..at.min(1)).try_for_each(|_| say(""))?;
        print(recap)?;
    }
    Ok(())
}

pub(in crate::cli) fn print(
    SessionRecap { id, provider, title, status, recap, .. }: &SessionRecap,
) -> std::io::Result<()> {
    let id = text::shortened_id(id);
    say(&format!("{provider} {id}  \"{title}\" ({status})"))?;
    let mut above = "";
    let rows = recap::rows(recap).into_iter().map(|row| {
        let topic =
            if std::mem::replace(&mut above, row.topic) == row.topic { "" } else { row.topic };
        [topic.into(), row.entry.map(|it| format!("[#{it}]")).unwrap_or_default(), row.text]
    });
    table::print_bare(rows)
}
