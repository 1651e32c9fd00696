//! `btw show`: the entries that an answer cited.

use serde_json::json;

use crate::Question;
use crate::cli::client::backend::Backend;
use crate::cli::client::caller;
use crate::cli::client::subject;
use crate::cli::draw::output::say_json;
use crate::cli::draw::output::{note, say};
use crate::conversation::{Entry, Slice, local_time};
use crate::error::blocking;
use crate::host::config::Home;

pub(in crate::cli) async fn run(
    session: Option<&str>,
    numbers: &[u32],
    json: bool,
) -> anyhow::Result<()> {
    let caller = caller()?;
    let backend = Backend::new(Home::find()?, caller.env.clone());
    let slice = async {
        // A citation is from the conversation that was last asked about.
        let last = subject::last_asked(&backend, &caller).await?;
        let (conversation, rivals) = subject::agent(session, last, &backend, &caller).await?;
        for line in subject::introduction(&conversation, &rivals, None) {
            note(&line);
        }
        backend.remember_routes(std::slice::from_ref(&conversation)).await;
        let (record, wanted) = (backend.own().await?.record(conversation).await?, numbers.to_vec());
        blocking(move || {
            Slice::of(&*record, |it| wanted.contains(&it), 16 * Question::MAX_CONTEXT_BYTES)
        })
        .await
    };
    let slice = slice.await;
    backend.close().await;
    let Slice { entries, overview } = slice?;
    let shown = numbers.iter().filter_map(|number| entries.get(number));
    let shown = shown.map(|entry| (entry, overview.branch.contains(&entry.number)));
    if json {
        say_json(&shown.map(|(entry, is_current)| as_json(entry, is_current)).collect::<Vec<_>>())?;
    } else {
        say(&shown
            .map(|(entry, is_current)| as_text(entry, is_current))
            .collect::<Vec<_>>()
            .join("\n\n"))?;
    }
    if let Some(missing) = numbers.iter().find(|number| !entries.contains_key(number)) {
        let last =
            overview.branch.iter().filter(|&&it| it < Entry::FIRST_PASSING).max().unwrap_or(&0);
        anyhow::bail!(
            "this conversation has no entry {missing}. Its last is {last}, and --session chooses another."
        );
    }
    Ok(())
}

fn as_text(entry: &Entry, is_current: bool) -> String {
    let time = entry.at_ms.map(|ms| format!(", {}", local_time(ms))).unwrap_or_default();
    let gone = if is_current { "" } else { " (no longer part of the conversation)" };
    let result =
        entry.result.as_ref().map(|it| format!("\n\n{}:\n{}", it.outcome.label(), it.text));
    let (number, label, said) = (entry.number, entry.kind.label(), &entry.text);
    format!("[#{number}] {label}{time}{gone}\n{said}{}", result.unwrap_or_default().trim_end())
}

fn as_json(entry: &Entry, is_current: bool) -> serde_json::Value {
    let result = entry.result.as_ref();
    json!({
        "number": entry.number,
        "atMs": entry.at_ms,
        "label": entry.kind.label(),
        "text": entry.text,
        "result": result.map(|it| json!({"outcome": it.outcome, "text": it.text, "edited": it.edited})),
        "current": is_current,
    })
}
