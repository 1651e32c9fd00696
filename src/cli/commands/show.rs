//! `btw show`: entries of a conversation, whole.

use std::ops::RangeInclusive;

use serde_json::json;

use crate::Question;
use crate::cli::client::backend::Backend;
use crate::cli::client::subject;
use crate::cli::draw::output::{note, say_json};
use crate::cli::draw::pager;
use crate::conversation::{Entry, Slice, local_time};
use crate::error::blocking;
use crate::host::question::Caller;

const MAX_BYTES: usize = 16 * Question::MAX_CONTEXT_BYTES;

/// With no `ranges`, all entries are wanted. `tail` keeps the last so many of those.
pub(in crate::cli) async fn run(
    backend: &Backend,
    caller: &Caller,
    session: Option<&str>,
    ranges: &[RangeInclusive<u32>],
    tail: Option<usize>,
    json: bool,
) -> anyhow::Result<()> {
    // A citation is from the conversation that was last asked about.
    let last = subject::last_asked(backend, caller).await?;
    let (conversation, rivals) = subject::agent(session, last, backend, caller).await?;
    for line in subject::introduction(&conversation, &rivals, None) {
        note(&line);
    }
    backend.remember_routes(std::slice::from_ref(&conversation)).await;
    let (record, wanted) = (
        backend.archive_of(std::slice::from_ref(&conversation)).await?.record(&conversation)?,
        ranges.to_vec(),
    );
    let is_wanted = move |number| wanted.is_empty() || wanted.iter().any(|it| it.contains(&number));
    let slice = blocking(move || Slice::of(&*record, is_wanted, MAX_BYTES)).await?;
    let current = || slice.in_order().filter(|it| it.number < Entry::FIRST_PASSING);
    let mut shown: Vec<_> = current().filter(|_| ranges.is_empty()).map(|it| (it, true)).collect();
    let mut missing = None;
    for range in ranges {
        let before = shown.len();
        if range.start() == range.end() {
            // One that was rewound may have been cited before.
            shown.extend(
                slice
                    .entries
                    .get(range.start())
                    .map(|it| (it, slice.overview.branch.contains(&it.number))),
            );
        } else {
            shown.extend(current().filter(|it| range.contains(&it.number)).map(|it| (it, true)));
        }
        missing = missing.or((shown.len() == before).then_some(range.start()));
    }
    if ranges.is_empty()
        && tail.is_none()
        && slice.overview.branch.first().is_some_and(|it| !slice.entries.contains_key(it))
    {
        note("this is only its last 256 MiB. Give a range, such as 1-500, for earlier entries.");
    }
    shown.drain(..shown.len().saturating_sub(tail.unwrap_or(usize::MAX)));
    if json {
        say_json(
            &shown
                .iter()
                .map(|&(entry, is_current)| as_json(entry, is_current))
                .collect::<Vec<_>>(),
        )?;
    } else {
        pager::show(
            &shown
                .iter()
                .map(|&(entry, is_current)| as_text(entry, is_current))
                .collect::<Vec<_>>()
                .join("\n\n"),
        )?;
    }
    if let Some(missing) = missing {
        let last = slice
            .overview
            .branch
            .iter()
            .filter(|&&it| it < Entry::FIRST_PASSING)
            .max()
            .unwrap_or(&0);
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
