//! `btw sessions`.

use std::io;

use serde::Serialize;

use super::search;
use crate::cli::client::backend::Backend;
use crate::cli::client::roster::Panes;
use crate::cli::draw::output::{note, say_json};
use crate::cli::draw::{table, text};
use crate::conversation::Conversation;
use crate::host::question::Caller;
use crate::provider;

#[derive(Serialize)]
struct Match {
    #[serde(flatten)]
    conversation: Conversation,
    r#match: Mention,
}

#[derive(Serialize)]
struct Mention {
    entry: u32,
    text: String,
}

pub(in crate::cli) async fn list(
    backend: &Backend,
    caller: &Caller,
    all: bool,
    json: bool,
) -> anyhow::Result<()> {
    let (panes, finder) = (Panes::find(backend).await?, provider::known::finder(&caller.env));
    let found: Vec<_> = if all { finder.skim_all() } else { finder.near(&caller.cwd).collect() };
    let sessions: Vec<_> = found.into_iter().map(|it| panes.correct(it)).collect();
    backend.remember_routes(&sessions).await;
    finder.failures().iter().for_each(|failure| note(&failure.message));
    if json {
        say_json(&sessions)?;
    } else if sessions.is_empty() {
        note(&finder.none_near(&caller.cwd).message);
    } else {
        print(&sessions)?;
    }
    Ok(())
}

pub(in crate::cli) async fn search(
    backend: &Backend,
    caller: &Caller,
    all: bool,
    text: String,
    json: bool,
) -> anyhow::Result<()> {
    let hits =
        search::find(backend, search::wanted(caller, text, all, None)).await?.hits.into_iter();
    let matches: Vec<_> = hits
        .map(|(conversation, hit)| Match {
            conversation,
            r#match: Mention { entry: hit.entry, text: hit.snippet },
        })
        .collect();
    let row = |it: &Match| {
        let [id, provider, state, age, folder, title] = row(&it.conversation);
        [
            id,
            provider,
            state,
            age,
            folder,
            title,
            format!("[#{}] {}", it.r#match.entry, it.r#match.text),
        ]
    };
    if json {
        say_json(&matches)?;
    } else if !matches.is_empty() {
        table::print(
            ["ID", "PROVIDER", "STATE", "AGE", "FOLDER", "TITLE", "MATCH"],
            matches.iter().map(row),
        )?;
    }
    Ok(())
}

pub(in crate::cli) fn print(sessions: &[Conversation]) -> io::Result<()> {
    table::print(["ID", "PROVIDER", "STATE", "AGE", "FOLDER", "TITLE"], sessions.iter().map(row))
}

fn row(session: &Conversation) -> [String; 6] {
    [
        text::short_id(session),
        session.provider.clone(),
        session.status.to_string(),
        text::age(session.modified_ms),
        session.folder.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default(),
        session.title.clone(),
    ]
}
