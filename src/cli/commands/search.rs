//! `btw search`: the entries that have some words.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::style::Stylize;

use crate::cli::client::backend::Backend;
use crate::cli::draw::output::{note, say, say_json};
use crate::cli::draw::{progress, text};
use crate::clock::ms_ago;
use crate::conversation::clock_time;
use crate::host::archive::{Found, Hit, Scope, Wanted};
use crate::host::question::Caller;

pub(in crate::cli) fn wanted(
    caller: &Caller,
    text: String,
    all: bool,
    since: Option<Duration>,
) -> Wanted {
    Wanted {
        text,
        near: (!all).then(|| caller.cwd.clone()),
        since_ms: since.map_or(0, ms_ago),
        limit: None,
    }
}

/// Searches, and tells the user where that had to go.
pub(in crate::cli) async fn find(backend: &Backend, wanted: Wanted) -> crate::Result<Found> {
    let archive = backend.archive().await?;
    let found = progress::show(move |progress| archive.search(&wanted, progress)).await?;
    found.failures.iter().for_each(|it| note(&it.message));
    match found.scope {
        _ if found.hits.is_empty() => note("no conversation has that, in any folder"),
        Scope::AsAsked => {}
        Scope::Everywhere => {
            note("no conversation of this project has that, so btw looked in every folder");
        }
        Scope::MostWords => {
            note("no conversation in any folder has just that. These have most of the words.");
        }
    }
    Ok(found)
}

pub(in crate::cli) async fn run(
    backend: &Backend,
    wanted: Wanted,
    json: bool,
) -> anyhow::Result<()> {
    let typed = wanted.text.clone();
    let Found { hits, has_more, .. } = find(backend, wanted).await?;
    if json {
        say_json(&hits.iter().map(|it| &it.1).collect::<Vec<_>>())?;
    } else {
        for group in hits.chunk_by(|a, b| a.0.id == b.0.id) {
            let session = &group[0].0;
            let folder = session
                .folder
                .as_ref()
                .map(|it| format!(" in {}", it.display()))
                .unwrap_or_default();
            say(&format!(
                "{} {} \"{}\"{folder}",
                session.provider,
                text::short_id(session),
                session.label()
            ))?;
            group.iter().try_for_each(|(_, hit)| print(hit))?;
        }
        if let Some((session, hit)) = hits.first() {
            note(&format!(
                "`btw show -s {0} {1}` prints the first, and `btw resume -s {0}` opens it.",
                text::short_id(session),
                hit.entry
            ));
        }
    }
    if has_more {
        note("there are more. --limit shows them.");
    }
    if !json {
        note(&format!("to ask this as a question instead, run `btw ask search {typed}`."));
    }
    Ok(())
}

fn print(hit: &Hit) -> io::Result<()> {
    let (is_marked, mut line) = (io::stdout().is_terminal(), String::new());
    let mut chars = hit.snippet.chars();
    let mut next = |count: usize| text::printable(&chars.by_ref().take(count).collect::<String>());
    let mut done = 0;
    for &[start, end] in hit.highlights.iter().filter(|_| is_marked) {
        line += &next(start - done);
        let word = next(end - start).bold();
        line += &if text::wants_colour() { word.yellow() } else { word }.to_string();
        done = end;
    }
    let time = hit.at_ms.map(|ms| format!(" {}", clock_time(ms))).unwrap_or_default();
    writeln!(io::stdout(), "  [#{}]{time} {}: {line}{}", hit.entry, hit.label, next(usize::MAX))
}
