//! `btw sessions`.

use std::io;

use serde::Serialize;

use crate::cli::client::backend::Backend;
use crate::cli::client::caller;
use crate::cli::client::roster::Panes;
use crate::cli::draw::output::note;
use crate::cli::draw::output::say_json;
use crate::cli::draw::table;
use crate::cli::draw::text;
use crate::conversation::find::Finder;
use crate::conversation::{Conversation, Mention};
use crate::host::config::Home;
use crate::host::question::Caller;
use crate::provider;

#[derive(Serialize)]
struct Match {
    #[serde(flatten)]
    conversation: Conversation,
    #[serde(rename = "match")]
    mention: Mention,
}

pub(in crate::cli) async fn run(all: bool, search: Option<&str>, json: bool) -> anyhow::Result<()> {
    let caller = caller()?;
    let backend = Backend::new(Home::find()?, caller.env.clone());
    let outcome = list(&backend, &caller, all, search, json).await;
    backend.close().await;
    outcome
}

async fn list(
    backend: &Backend,
    caller: &Caller,
    all: bool,
    search: Option<&str>,
    json: bool,
) -> anyhow::Result<()> {
    let panes = Panes::find(backend).await?;
    let finder = provider::known::finder(&caller.env);
    let list = |all| -> Vec<_> {
        let correct = |it| panes.correct(it);
        if all {
            finder.all().map(correct).collect()
        } else {
            finder.near(&caller.cwd).map(correct).collect()
        }
    };
    let sessions = list(all);
    backend.remember_routes(&sessions).await;
    finder.failures().iter().for_each(|failure| note(&failure.message));
    let Some(wanted) = search else {
        if json {
            return Ok(say_json(&sessions)?);
        } else if sessions.is_empty() {
            note(&finder.none_near(&caller.cwd).message);
            return Ok(());
        }
        return Ok(print(&sessions)?);
    };
    let mut matches = mentioning(&finder, sessions, wanted)?;
    if matches.is_empty() && !all {
        note("no conversation of this project has that, so btw looks in every folder");
        matches = mentioning(&finder, list(true), wanted)?;
    }
    if json {
        return Ok(say_json(&matches)?);
    } else if matches.is_empty() {
        note("nobody said that in any conversation");
        return Ok(());
    }
    let row = |Match { conversation, mention }: &Match| {
        let [id, provider, state, age, folder, title] = row(conversation);
        [id, provider, state, age, folder, title, format!("[#{}] {}", mention.entry, mention.text)]
    };
    Ok(table::print(
        ["ID", "PROVIDER", "STATE", "AGE", "FOLDER", "TITLE", "SAID"],
        matches.iter().map(row),
    )?)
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

fn mentioning(
    finder: &Finder,
    sessions: Vec<Conversation>,
    wanted: &str,
) -> crate::Result<Vec<Match>> {
    let records =
        sessions.into_iter().map(|it| finder.record(it)).collect::<Result<Vec<_>, _>>()?;
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    Ok(std::thread::scope(|scope| {
        let batches = records.chunks(records.len().div_ceil(threads).max(1)).map(|batch| {
            let matches = batch.iter().filter_map(|record| {
                let mention =
                    Mention::find(record, wanted).inspect_err(|error| note(&error.message));
                Some(Match { conversation: record.conversation.clone(), mention: mention.ok()?? })
            });
            scope.spawn(|| matches.collect::<Vec<_>>())
        });
        let batches: Vec<_> = batches.collect();
        batches.into_iter().flat_map(|batch| batch.join().unwrap_or_default()).collect()
    }))
}
