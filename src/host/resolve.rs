//! From an inquiry to the question that is asked, and to the briefing of an agent that reads.

use std::sync::Arc;

use super::bundled::Bundled;
use super::config::Config;
use super::inquiry::{About, Inquiry, TERMINAL_PREFIX};
use super::store::ChatState;
use crate::agent::{Access, Resume, Spec};
use crate::context::Selection;
use crate::error::blocking;
use crate::provider::terminal::{self, TerminalSession};
use crate::side::session::{CONTEXT_BUDGET, Policy, read_only_mode};
use crate::side::{self, Briefing, Context};
use crate::{Error, Meta, Question, Result};

/// The terminal session that `block` stands for, if it stands for one.
pub(super) async fn terminal_session(
    host: &Bundled,
    block: &str,
) -> Result<Option<TerminalSession>> {
    let Some(id) = block.strip_prefix(TERMINAL_PREFIX).map(String::from) else {
        return Ok(None);
    };
    let env = host.setup.env.clone();
    blocking(move || terminal::with_id(&env, &id)).await.map(Some)
}

/// The question, with its source, its context and its limits filled in.
pub(super) async fn question(
    host: &Bundled,
    inquiry: Inquiry,
    config: &Config,
) -> Result<Question> {
    let mut question = Question::new(inquiry.about.block(), inquiry.text);
    (question.budget, question.timeout) = (inquiry.budget, inquiry.timeout);
    (question.model.asked, question.model.effort) = (inquiry.model, inquiry.effort);
    let (cwd, env) =
        inquiry.caller.map_or((None, host.setup.env.clone()), |it| (Some(it.cwd), it.env));
    let mut meta = Meta::default().with("cmd:cwd", cwd.map(|it| it.display().to_string()));
    let (session, snapshot) = match inquiry.about {
        About::Terminal(session) => (Some(session), None),
        About::Text { text, .. } => (None, Some(text)),
        About::Block { id, snapshot } => {
            let session = terminal_session(host, &id).await?;
            if session.is_none() {
                meta = host.blocks.get(&id).await?.meta;
            }
            (session, snapshot)
        }
    };
    if let Some(session) = session {
        meta = meta.with("agentProvider", session.provider.as_str());
        if let Some(folder) = session.folder.as_ref().filter(|folder| folder.is_dir()) {
            meta = meta.with("cmd:cwd", folder.display().to_string());
        }
        question.context = Context::Log(session.clone());
        question.model.logged = blocking(move || Ok(session.latest().model)).await?;
    }
    if let Some(snapshot) = snapshot {
        question = question.context(snapshot);
    }
    let named = inquiry.provider.or_else(|| config.provider(meta.provider()));
    if let Some(other) = named.filter(|it| !it.eq_ignore_ascii_case(meta.provider())) {
        meta = Meta::default().with("agentProvider", other).with("cmd:cwd", meta.text("cmd:cwd"));
        question.model.logged = None;
    }
    Ok(config.apply(question.source(config.source(meta, env, Access::None)), inquiry.read))
}

/// How an agent that may read files answers `question`, which must carry its source.
pub(super) async fn briefing(
    host: &Arc<Bundled>,
    question: &Question,
    config: &Config,
) -> Result<Briefing> {
    let source =
        question.source.as_ref().ok_or_else(|| Error::internal("a briefing with no source"))?;
    let mut spec = config.spec(source, question.model.clone(), Access::ReadOnly)?;
    let (mode, read_only) = read_only_mode(&spec, config.asking_modes(&spec.family))?;
    spec.mode = Some(mode);
    spec.program()?;

    let question = question.clone().budget(question.budget.unwrap_or(CONTEXT_BUDGET));
    let (conversation, chat) = chat_beside(host, &question, &spec).await?;
    if let (true, Some(session), Some(checkpoint)) =
        (spec.runner.facts().forks, chat.session, chat.checkpoint)
    {
        spec.resume = Resume::Fork { session, checkpoint };
    }
    let policy = chat.policy.unwrap_or(config.permission_policy).beside();
    Ok(Briefing { spec, read_only, policy, conversation, earlier: question.earlier })
}

/// The part of the chat that matters to `question`, and what is known of the chat's state.
async fn chat_beside(
    host: &Arc<Bundled>,
    question: &Question,
    spec: &Spec,
) -> Result<(Selection, ChatState)> {
    // Nobody is there to ask beside a terminal session or a snapshot.
    let unattended = ChatState { policy: Some(Policy::ApproveReads), ..ChatState::default() };
    match question.context.clone() {
        Context::Block => {
            Ok((side::select(host, question).await?, host.blocks.get(&question.block).await?.state))
        }
        Context::Log(log) if log.provider == spec.family => {
            let selector = question.selector(CONTEXT_BUDGET);
            let (selection, reading) = blocking(move || log.read(selector)).await?;
            let (session, checkpoint) = (reading.session, reading.checkpoint);
            Ok((selection, ChatState { session, checkpoint, ..unattended }))
        }
        _ => Ok((side::select(host, question).await?, unattended)),
    }
}
