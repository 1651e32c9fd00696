//! `btw --all`: one question about every running agent.

use super::args::Ask;
use super::backend::Backend;
use super::{roster, subject};
use crate::agent::Access;
use crate::context::Attachment;
use crate::conversation::Conversation;
use crate::error::blocking;
use crate::host::config::Config;
use crate::host::inquiry::{About, Caller, Inquiry};
use crate::side::spec::ModelWishes;
use crate::{Env, Error, ErrorKind, Meta, Question, Result, provider};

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
    let (named, settings, env) = (args.provider.clone(), config.clone(), caller.env.clone());
    let groups = blocking(move || {
        let mut groups: Vec<(String, Vec<Conversation>)> = Vec::new();
        for agent in running {
            let destination = destination(&agent, named.as_deref(), &settings, &env);
            match groups.iter_mut().find(|(known, _)| *known == destination) {
                Some((_, group)) => group.push(agent),
                None => groups.push((destination, vec![agent])),
            }
        }
        Ok(groups)
    });
    let inquiries = groups.await?.into_iter().map(|(conversation, mut group)| {
        group.sort_by_key(|it| {
            args.provider.as_ref().is_some_and(|named| !named.eq_ignore_ascii_case(&it.provider))
        });
        let budget = Some(share.saturating_mul(group.len()));
        let about = About::Several { conversation, agents: group };
        Inquiry { budget, ..subject::request(args, about, attachments.into(), caller, config) }
    });
    Ok(inquiries.collect())
}

/// Agents whose conversations may go into one request have the same destination. Blocks.
fn destination(agent: &Conversation, named: Option<&str>, config: &Config, env: &Env) -> String {
    if let Some(named) = named {
        return format!("{PREFIX}asked of {}", named.to_lowercase());
    }
    // A pane's own settings choose its account, which no route shows.
    if agent.hosted {
        return format!("{PREFIX}pane {}", agent.id);
    }
    let route = provider::finder(env).route(agent).map(|route| format!(" on {route}"));
    let account = agent.account.as_ref().map(|account| format!(" as {:?}", account.folder));
    // Two projects can give one name to different gateways.
    let folder = agent.folder.as_ref().map(|it| it.display().to_string()).filter(|folder| {
        let meta =
            Meta::default().with("agentProvider", &*agent.provider).with("cmd:cwd", &**folder);
        let source = config.source(meta, agent.env(env), Access::None);
        let spec = config.spec(&source, ModelWishes::default(), Access::None);
        spec.is_ok_and(|spec| spec.runner.is_routed_by_folder(&spec))
    });
    let details = [route, account, folder.map(|folder| format!(" from {folder}"))];
    format!("{PREFIX}{}{}", agent.provider, details.into_iter().flatten().collect::<String>())
}

/// What stands above the answer about `agents`.
pub(super) fn heading(agents: &[Conversation]) -> String {
    let lines = agents.iter().map(|it| format!("── {} ({})", it.described(), it.status));
    lines.collect::<Vec<_>>().join("\n")
}
