//! From the command line to the request: above all, which conversation it is about.

use std::path::Path;
use std::sync::Arc;

use crate::cli::args::Ask;
use crate::cli::client::backend::Backend;
use crate::cli::client::input;
use crate::cli::client::roster::{self, Panes};

use crate::cli::client::lines::NamedLines;
use crate::cli::draw::output::note;
use crate::cli::draw::text;
use crate::context::Attachment;
use crate::conversation::{Conversation, ConversationId};
use crate::error::blocking;
use crate::host::archive::Author;
use crate::host::question::{About, Caller, Keep, Request, Tools};
use crate::host::store::thread::{Asked, Earlier, Reference};
use crate::side::query::Query;
use crate::{Error, Result, provider};

pub(in crate::cli) struct Chosen {
    pub about: About,
    /// Other conversations that could have been meant.
    pub rivals: Vec<Conversation>,
    /// The entries that wrote a line which the question names, and that asked for it.
    pub focus: Vec<u32>,
}

pub(in crate::cli) async fn choose(
    args: &Ask,
    backend: &Backend,
    caller: &Caller,
) -> Result<Chosen> {
    let certain = |about| Ok(Chosen { about, rivals: Vec::new(), focus: Vec::new() });
    if args.no_context {
        return certain(nothing(caller));
    }
    if let Some(path) = &args.context {
        return certain(text_of(path, caller).await?);
    }
    let last = followed_up(args, backend, caller).await?;
    match last.as_ref().map(|it| it.conversation.clone()) {
        Some(ConversationId::File(path)) if path.is_file() => {
            certain(text_of(&path, caller).await?)
        }
        // What came on standard input is gone, but its exchanges are not.
        Some(id @ (ConversationId::File(_) | ConversationId::Folder(_))) => {
            certain(About::Text { id, text: String::new() })
        }
        _ => {
            let is_named = args.session.is_some() || last.is_some();
            let chosen = agent(args.session.as_deref(), last, backend, caller).await;
            let (conversation, rivals, focus) = match author_of_line(args, backend, caller).await? {
                Some((place, author)) => {
                    let focus = [author.entry]
                        .into_iter()
                        .chain(author.request.as_ref().map(|it| it.0))
                        .collect();
                    let env = caller.env.clone();
                    let is_free = !is_named
                        && blocking(move || Ok(provider::known::finder(&env).at_hand().is_none()))
                            .await?;
                    if is_free {
                        note(&format!(
                            "chose the conversation that wrote {place}, in [#{}]",
                            author.entry
                        ));
                        (
                            roster::again((*author.conversation).clone(), backend, &caller.env)
                                .await?,
                            Vec::new(),
                            focus,
                        )
                    } else {
                        let (conversation, rivals) = chosen?;
                        let focus = if conversation.id == author.conversation.id {
                            focus
                        } else {
                            Vec::new()
                        };
                        (conversation, rivals, focus)
                    }
                }
                None => chosen.map(|(conversation, rivals)| (conversation, rivals, Vec::new()))?,
            };
            Ok(Chosen { about: About::Found(conversation.into()), rivals, focus })
        }
    }
}

/// The lines that the question names, and the step that last wrote one of them.
async fn author_of_line(
    args: &Ask,
    backend: &Backend,
    caller: &Caller,
) -> Result<Option<(String, Arc<Author>)>> {
    let Some((place, lines)) = NamedLines::in_question(&args.question, &caller.cwd) else {
        return Ok(None);
    };
    let latest = lines.authors(backend).await?.into_iter().flatten().max_by_key(|it| it.at_ms);
    if latest.is_none() {
        note(&format!("no agent that btw knows of wrote {place}"));
    }
    Ok(latest.map(|it| (place, it)))
}

/// The conversation that `session` names, or else that of `last`, or else the one that the user's
/// surroundings point to. Also returns the other running agents that could have been meant.
pub(in crate::cli) async fn agent(
    session: Option<&str>,
    last: Option<Asked>,
    backend: &Backend,
    caller: &Caller,
) -> Result<(Conversation, Vec<Conversation>)> {
    if let Some(known) = last.filter(|_| session.is_none()).and_then(conversation_of) {
        return Ok((roster::again(known, backend, &caller.env).await?, Vec::new()));
    }
    let (panes, session, caller) =
        (Panes::find(backend).await?, session.map(String::from), caller.clone());
    // Search and blame name panes that have ended, too.
    let may_be_id =
        session.as_ref().is_some_and(|it| it.starts_with(|c: char| c.is_ascii_hexdigit()));
    let stored = if may_be_id { backend.archive().await?.panes() } else { Vec::new() };
    blocking(move || {
        let finder = provider::known::finder(&caller.env);
        let Some(name) = session else {
            let choice = finder.choose(&caller.cwd)?;
            return Ok((panes.correct(choice.conversation), choice.rivals));
        };
        let path = Path::new(&name);
        let named = || {
            let is_it = |id: &str| name.len() >= 4 && id.starts_with(name.trim_end_matches('…'));
            let stored = || stored.iter().find(|it| is_it(&it.id)).cloned();
            finder
                .named(&name, &caller.cwd, &panes.join(finder.running()))
                .or_else(|error| stored().ok_or(error))
        };
        // A file counts only if it is a log, since any word may be the name of one. A title can
        // hold a slash, but with no match a mistyped path is likelier.
        let found = if path.is_dir() || !path.exists() && !name.contains('/') {
            named()
        } else {
            finder.at(path).or_else(|no_log| {
                named().map_err(|mut error| {
                    error.message = format!("{}\n{}", no_log.message, error.message);
                    Error { kind: no_log.kind, ..error }
                })
            })
        };
        Ok((panes.correct(found?), Vec::new()))
    })
    .await
}

/// The exchange whose conversation a follow-up is about, unless a flag names another.
pub(in crate::cli) async fn followed_up(
    args: &Ask,
    backend: &Backend,
    caller: &Caller,
) -> Result<Option<Asked>> {
    let is_named = args.session.is_some() || args.context.is_some() || args.no_context;
    if args.follow_up && !is_named { last_asked(backend, caller).await } else { Ok(None) }
}

/// The newest exchange that was asked from where the caller is.
pub(in crate::cli) async fn last_asked(
    backend: &Backend,
    caller: &Caller,
) -> Result<Option<Asked>> {
    if !backend.has_database() {
        return Ok(None);
    }
    backend.own().await?.history().last_from(caller.place()).await
}

fn conversation_of(asked: Asked) -> Option<Conversation> {
    let Reference { provider, title, path } = asked.details.about?;
    let (hosted, id) = match asked.conversation {
        ConversationId::Chat(id) => (true, id),
        ConversationId::Terminal(id) => (false, id),
        _ => return None,
    };
    Some(Conversation { id, provider, title, path: path.into(), hosted, ..Conversation::default() })
}

/// The lines that say which conversation was chosen, where it goes if that is not the CLI's default
/// and, if the choice was a guess, which others could have been meant.
pub(in crate::cli) fn introduction(
    chosen: &Conversation,
    rivals: &[Conversation],
    destination: Option<&str>,
) -> Vec<String> {
    let Conversation { provider, title, status, .. } = chosen;
    let standing = if chosen.live { format!("live, {status}") } else { status.to_string() };
    let (age, via) = (
        text::age(chosen.modified_ms),
        destination.map(|it| format!(", via {it}")).unwrap_or_default(),
    );
    let about = format!(
        "about {provider} session {}, \"{title}\" ({age}, {standing}){via}",
        text::short_id(chosen)
    );
    [about].into_iter().chain(guess(rivals)).collect()
}

/// What to say if the choice was a guess.
pub(in crate::cli) fn guess(rivals: &[Conversation]) -> Option<String> {
    let line = |it: &Conversation| {
        format!("\n  -s {}  {} ({})", text::short_id(it), it.described(), it.status)
    };
    let kind = if rivals.first()?.live { "running agent" } else { "conversation" };
    Some(format!(
        "that is a guess. --session chooses another {kind}:{}",
        rivals.iter().map(line).collect::<String>()
    ))
}

pub(in crate::cli) fn nothing(caller: &Caller) -> About {
    About::Text { id: ConversationId::Folder(caller.cwd.clone()), text: String::new() }
}

pub(in crate::cli) fn request(
    args: &Ask,
    about: About,
    attachments: Vec<Attachment>,
    caller: &Caller,
) -> Request {
    let Ask { effort, budget, timeout, .. } = *args;
    let (text, model) = (args.question.join(" "), args.model.clone());
    let query = Query { text, attachments, model, effort, budget, timeout, ..Query::default() };
    Request {
        provider: args.provider.clone(),
        thread: if args.follow_up { Earlier::All } else { Earlier::Nothing },
        keep: if args.no_history { Keep::Nowhere } else { Keep::InHistory },
        tools: Tools::reading_if(args.read),
        caller: Some(caller.clone()),
        ..Request::new(about, query)
    }
}

async fn text_of(path: &Path, caller: &Caller) -> Result<About> {
    let (id, path) = (ConversationId::File(caller.cwd.join(path)), path.to_owned());
    Ok(About::Text { id, text: blocking(move || input::context(&path)).await? })
}
