//! From the command line to the request: above all, which conversation it is about.

use std::path::Path;

use super::args::Ask;
use super::backend::Backend;
use super::roster::{self, Panes};
use super::{input, note, text};
use crate::context::Attachment;
use crate::conversation::{Conversation, TERMINAL_PREFIX};
use crate::error::blocking;
use crate::host::config::Config;
use crate::host::inquiry::{About, Caller, Inquiry, Keep};
use crate::host::thread::{Asked, Earlier, Reference};
use crate::{Result, provider};

const FILE_PREFIX: &str = "file:";

pub(super) struct Subject {
    pub about: About,
    /// Other running agents that could have been meant.
    pub rivals: Vec<Conversation>,
}

pub(super) async fn choose(args: &Ask, backend: &Backend, caller: &Caller) -> Result<Subject> {
    let certain = |about| Ok(Subject { about, rivals: Vec::new() });
    if args.no_context {
        return certain(nothing(caller));
    }
    if let Some(path) = &args.context {
        return certain(text_of(path, caller).await?);
    }
    let last = followed_up(args, backend, caller).await?;
    match last.as_ref().map(|it| (&it.conversation, it.conversation.strip_prefix(FILE_PREFIX))) {
        Some((name, _)) if *name == nothing(caller).conversation() => certain(nothing(caller)),
        Some((_, Some(path))) if Path::new(path).is_file() => {
            certain(text_of(path.as_ref(), caller).await?)
        }
        // What came on standard input is gone, but its exchanges are not.
        Some((name, Some(_))) => {
            certain(About::Text { conversation: name.clone(), text: String::new() })
        }
        _ => {
            let (conversation, rivals) =
                agent(args.session.as_deref(), last, backend, caller).await?;
            Ok(Subject { about: About::Found(conversation.into()), rivals })
        }
    }
}

/// The conversation that `session` names, or else that of `last`, or else the one that the user's
/// surroundings point to. Also returns the other running agents that could have been meant.
pub(super) async fn agent(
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
    blocking(move || {
        let finder = provider::finder(&caller.env);
        let Some(name) = session else {
            let choice = finder.choose(&caller.cwd)?;
            return Ok((panes.correct(choice.conversation), choice.rivals));
        };
        let (path, is_folder) = (Path::new(&name), Path::new(&name).is_dir());
        let found = if path.exists() && !is_folder {
            finder.at(path)
        } else {
            match finder.named(&name, &caller.cwd, &panes.join(finder.running())) {
                // A title can hold a slash, but a mistyped path is likelier.
                Err(_) if name.contains('/') && !is_folder => finder.at(path),
                found => found,
            }
        };
        Ok((panes.correct(found?), Vec::new()))
    })
    .await
}

/// The exchange whose conversation a follow-up is about, unless a flag names another.
pub(super) async fn followed_up(
    args: &Ask,
    backend: &Backend,
    caller: &Caller,
) -> Result<Option<Asked>> {
    let is_named = args.session.is_some() || args.context.is_some() || args.no_context;
    if args.follow_up && !is_named { last_asked(backend, caller).await } else { Ok(None) }
}

/// The newest exchange that was asked from where the caller is.
pub(super) async fn last_asked(backend: &Backend, caller: &Caller) -> Result<Option<Asked>> {
    if !backend.has_database() {
        return Ok(None);
    }
    backend.own().await?.history().last_from(caller.place()).await
}

fn conversation_of(asked: Asked) -> Option<Conversation> {
    let Reference { provider, title, path } = asked.details.about?;
    let id = asked.conversation.strip_prefix(TERMINAL_PREFIX);
    let (hosted, id) = (id.is_none(), id.unwrap_or(&asked.conversation).into());
    Some(Conversation { id, provider, title, path: path.into(), hosted, ..Conversation::default() })
}

/// Says which conversation was chosen and, if that was a guess, which others could have been meant.
pub(super) fn introduce(chosen: &Conversation, rivals: &[Conversation]) {
    let Conversation { provider, id, title, status, .. } = chosen;
    let standing = if chosen.live { format!("live, {status}") } else { status.to_string() };
    let age = text::age(chosen.modified_ms);
    note(&format!("about {provider} session {id:.8}, \"{title}\" ({age}, {standing})"));
    let line = |it: &Conversation| {
        format!("  -s {}  {} ({})", text::short_id(it), it.described(), it.status)
    };
    if !rivals.is_empty() {
        let others = rivals.iter().map(line).collect::<Vec<_>>().join("\n");
        note(&format!("that is a guess. --session chooses another running agent:\n{others}"));
    }
}

pub(super) fn nothing(caller: &Caller) -> About {
    About::Text { conversation: format!("folder:{}", caller.cwd.display()), text: String::new() }
}

pub(super) fn request(
    args: &Ask,
    about: About,
    attachments: Vec<Attachment>,
    caller: &Caller,
    config: &Config,
) -> Inquiry {
    let default =
        matches!(about, About::Text { .. }).then(|| config.default_provider(&caller.env).into());
    Inquiry {
        attachments,
        provider: args.provider.clone().or(default),
        model: args.model.clone(),
        effort: args.effort,
        budget: args.budget,
        timeout: args.timeout,
        earlier: if args.follow_up { Earlier::All } else { Earlier::Nothing },
        keep: if config.history && !args.no_history { Keep::InHistory } else { Keep::Nowhere },
        read: args.read,
        caller: Some(caller.clone()),
        ..Inquiry::new(about, args.question.join(" "))
    }
}

async fn text_of(path: &Path, caller: &Caller) -> Result<About> {
    let conversation = format!("{FILE_PREFIX}{}", caller.cwd.join(path).display());
    let path = path.to_owned();
    Ok(About::Text { conversation, text: blocking(move || input::context(&path)).await? })
}
