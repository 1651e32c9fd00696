//! `btw --all`: one question about every running agent.

use super::args::Ask;
use super::backend::Backend;
use super::{roster, subject};
use crate::context::Attachment;
use crate::conversation::Conversation;
use crate::host::config::Config;
use crate::host::inquiry::{About, Caller, Inquiry};
use crate::{Error, ErrorKind, Question, Result};

/// In the history, before where the question went. A follow-up carries only what went there too.
const PREFIX: &str = "agents:";

/// Whether the question is about every agent, or follows up on one that was.
pub(super) async fn is_meant(args: &Ask, backend: &Backend, caller: &Caller) -> Result<bool> {
    let last = subject::followed_up(args, backend, caller).await?;
    Ok(args.all || !args.read && last.is_some_and(|it| it.conversation.starts_with(PREFIX)))
}

/// One inquiry for each provider and route, since a conversation goes only where it already is.
/// Naming a provider makes them one. Every agent has the same share of the budget.
pub(super) async fn inquiries(
    args: &Ask,
    attachments: &[Attachment],
    backend: &Backend,
    caller: &Caller,
    config: &Config,
) -> Result<Vec<Inquiry>> {
    let running = roster::running(backend, &caller.env).await?;
    if running.is_empty() {
        let message = "no agent is running. `btw sessions --all` lists earlier conversations.";
        return Err(Error::new(ErrorKind::UnknownBlock, message));
    }
    let share = args.budget.or(config.budget.map(Into::into)).unwrap_or(Question::DEFAULT_BUDGET)
        / running.len();
    let destination = |it: &Conversation| match (&args.provider, &it.route) {
        (Some(named), _) => format!("{PREFIX}asked of {}", named.to_lowercase()),
        // A pane's own settings choose its account, which no route shows.
        _ if it.hosted => format!("{PREFIX}pane {}", it.id),
        (None, Some(route)) => format!("{PREFIX}{} on {route}", it.provider),
        (None, None) => format!("{PREFIX}{}", it.provider),
    };
    let mut groups: Vec<Vec<Conversation>> = Vec::new();
    for agent in running {
        match groups.iter_mut().find(|group| destination(&group[0]) == destination(&agent)) {
            Some(group) => group.push(agent),
            None => groups.push(vec![agent]),
        }
    }
    let inquiries = groups.into_iter().map(|mut group| {
        group.sort_by_key(|it| {
            args.provider.as_ref().is_some_and(|named| !named.eq_ignore_ascii_case(&it.provider))
        });
        let budget = Some(share.saturating_mul(group.len()));
        let about = About::Several { conversation: destination(&group[0]), agents: group };
        Inquiry { budget, ..subject::request(args, about, attachments.into(), caller, config) }
    });
    Ok(inquiries.collect())
}

/// What stands above the answer about `agents`.
pub(super) fn heading(agents: &[Conversation]) -> String {
    let lines = agents.iter().map(|it| format!("── {} ({})", it.described(), it.status));
    lines.collect::<Vec<_>>().join("\n")
}
