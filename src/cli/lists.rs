//! `btw sessions` and `btw history`.

use std::io;

use anyhow::Context;
use unicode_width::UnicodeWidthStr;

use super::args::History;
use super::{caller, note, say, say_json, text};
use crate::ErrorKind;
use crate::conversation::{Conversation, title};
use crate::host::Hub;
use crate::host::store::history::Filter;
use crate::host::thread::Asked;
use crate::provider;

/// Codex's ids start with the time, so a shorter prefix is often not unique.
const SHOWN_ID_CHARS: usize = 13;

pub(super) fn sessions(all: bool, json: bool) -> anyhow::Result<()> {
    let caller = caller()?;
    let finder = provider::finder(&caller.env);
    let sessions: Vec<_> =
        if all { finder.all().collect() } else { finder.near(&caller.cwd).collect() };
    finder.failures().iter().for_each(|failure| note(&failure.message));
    if json {
        return Ok(say_json(&sessions)?);
    }
    if sessions.is_empty() {
        note(&finder.none_near(&caller.cwd).message);
        return Ok(());
    }
    Ok(session_table(&sessions)?)
}

pub(super) fn session_table(sessions: &[Conversation]) -> io::Result<()> {
    let row = |session: &Conversation| {
        [
            session.id.chars().take(SHOWN_ID_CHARS).collect(),
            session.provider.clone(),
            session.status.to_string(),
            text::age(session.modified_ms),
            session.folder.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default(),
            session.title.clone(),
        ]
    };
    table(["ID", "PROVIDER", "STATE", "AGE", "FOLDER", "TITLE"], sessions.iter().map(row))
}

pub(super) async fn history(action: Option<History>, json: bool) -> anyhow::Result<()> {
    let hub = Hub::open().await?;
    let outcome = act_on_history(&hub, action.unwrap_or(History::List), json).await;
    hub.shutdown().await;
    outcome
}

async fn act_on_history(hub: &Hub, action: History, json: bool) -> anyhow::Result<()> {
    let history = hub.history();
    let missing =
        |id| format!("there is no question {id} in the history. `btw history` lists them.");
    let containing = match action {
        History::List => None,
        History::Search { text } => Some(text.join(" ")),
        History::Show { id } => {
            let found = history.find(Filter { id: Some(id), ..Filter::default() }, 1).await?;
            let asked = found.first().with_context(|| missing(id))?;
            return Ok(if json { say_json(asked) } else { show(asked) }?);
        }
        History::Clear { id } => {
            match (history.forget(id).await?, id) {
                (0, Some(id)) => anyhow::bail!(missing(id)),
                (count, _) => note(&format!("deleted {count} from the history")),
            }
            return Ok(());
        }
    };
    let found = history.find(Filter { containing, ..Filter::default() }, usize::MAX).await?;
    if json {
        return Ok(say_json(&found)?);
    }
    if found.is_empty() {
        note("found no side questions");
        return Ok(());
    }
    let row = |asked: &Asked| {
        [
            asked.id.to_string(),
            text::age(asked.asked_ms),
            outcome(asked).into(),
            title(&asked.question),
        ]
    };
    Ok(table(["ID", "ASKED", "OUTCOME", "QUESTION"], found.iter().map(row))?)
}

fn show(asked: &Asked) -> io::Result<()> {
    say(&format!("> {}\n\n{}", asked.question, asked.answer.trim_end()))?;
    asked.error.iter().try_for_each(|error| say(&format!("[{error}]")))
}

fn outcome(asked: &Asked) -> &'static str {
    match &asked.error {
        None => "answered",
        Some(error) if error.kind == ErrorKind::Cancelled => "cancelled",
        Some(_) => "failed",
    }
}

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        say(cells.collect::<String>().trim_end())
    })
}
