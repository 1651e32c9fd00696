//! `btw blame`: which agent wrote each line.

use std::sync::Arc;

use serde::Serialize;

use crate::cli::client::backend::Backend;
use crate::cli::client::lines::NamedLines;
use crate::cli::draw::output::{note, say, say_json};
use crate::cli::draw::text;
use crate::conversation::clock_time;
use crate::host::archive::Author;
use crate::host::question::Caller;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BlamedLine<'a> {
    line: usize,
    text: &'a str,
    session: Option<&'a str>,
    provider: Option<&'a str>,
    at_ms: Option<u64>,
    entry: Option<u32>,
    request: Option<&'a str>,
    request_entry: Option<u32>,
}

pub(in crate::cli) async fn run(
    backend: &Backend,
    caller: &Caller,
    place: &str,
    json: bool,
) -> anyhow::Result<()> {
    let named = NamedLines::read(place, &caller.cwd)?;
    let authors = named.authors(backend).await?;
    let lines = || (1..).zip(named.text.lines()).skip(named.range.start).zip(&authors);
    if json {
        let all =
            lines().map(|((line, text), author)| BlamedLine::new(line, text, author.as_deref()));
        return Ok(say_json(&all.collect::<Vec<_>>())?);
    }
    print(&named, &authors)?;
    if let Some(((number, _), Some(author))) = lines().find(|it| it.1.is_some()) {
        let (name, id) = (&named.name, text::short_id(&author.conversation));
        note(&format!(
            "`btw why {name}:{number}` asks its conversation, and `btw show -s {id} {}` prints the step.",
            author.entry
        ));
    }
    Ok(())
}

pub(super) fn print(named: &NamedLines, authors: &[Option<Arc<Author>>]) -> std::io::Result<()> {
    let lines: Vec<_> =
        (1..).zip(named.text.lines()).skip(named.range.start).zip(authors).collect();
    let key =
        |it: &Option<Arc<Author>>| it.as_ref().map(|it| (it.conversation.id.clone(), it.entry));
    let width = named.range.end.to_string().len();
    for group in lines.chunk_by(|a, b| key(a.1) == key(b.1)) {
        say(&group[0].1.as_deref().map_or("no agent that btw knows of".into(), heading))?;
        group.iter().try_for_each(|((number, line), _)| {
            say(format!("  {number:width$} │ {line}").trim_end())
        })?;
    }
    Ok(())
}

fn heading(Author { conversation, entry, at_ms, request }: &Author) -> String {
    let time = at_ms.map(|ms| format!(", {}", clock_time(ms))).unwrap_or_default();
    let request = request.as_ref().map(|(entry, it)| {
        format!(", for [#{entry}] \"{}\"", crate::conversation::title(&it.text))
    });
    format!(
        "{} {} [#{entry}]{time}{}",
        conversation.provider,
        text::short_id(conversation),
        request.unwrap_or_default()
    )
}

impl<'a> BlamedLine<'a> {
    fn new(line: usize, text: &'a str, author: Option<&'a Author>) -> Self {
        let request = author.and_then(|it| it.request.as_ref());
        Self {
            line,
            text,
            session: author.map(|it| &*it.conversation.id),
            provider: author.map(|it| &*it.conversation.provider),
            at_ms: author.and_then(|it| it.at_ms),
            entry: author.map(|it| it.entry),
            request: request.map(|it| &*it.1.text),
            request_entry: request.map(|it| it.0),
        }
    }
}
