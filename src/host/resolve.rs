//! From an inquiry to the question that is asked, and to the briefing of an agent that reads.

use std::sync::Arc;

use super::bundled::Bundled;
use super::config::Config;
use super::inquiry::{About, Inquiry};
use crate::agent::{Access, Resume, Route};
use crate::context::{Digest, Selection};
use crate::conversation::{Conversation, Record, TERMINAL_PREFIX};
use crate::error::blocking;
use crate::meta::Env;
use crate::side::session::{CONTEXT_BUDGET, Policy, read_only_mode};
use crate::side::{Briefing, Context};
use crate::{Error, Meta, Question, Result, provider};

/// The terminal session that `block` stands for, if it stands for one.
pub(super) async fn terminal_session(host: &Bundled, block: &str) -> Result<Option<Conversation>> {
    let Some(id) = block.strip_prefix(TERMINAL_PREFIX).map(String::from) else {
        return Ok(None);
    };
    let env = host.setup.env.clone();
    blocking(move || provider::finder(&env).with_id(&id)).await.map(Some)
}

/// What `conversation` can be read from. `env` is the asker's.
pub(super) async fn record(
    host: &Bundled,
    conversation: Conversation,
    env: &Env,
) -> Result<Arc<dyn Record>> {
    if conversation.hosted {
        return Ok(Arc::new(host.record(host.blocks.get(&conversation.id).await?)));
    }
    Ok(Arc::new(provider::finder(env).record(conversation)?))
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
    let (cwd, mut env) =
        inquiry.caller.map_or((None, host.setup.env.clone()), |it| (Some(it.cwd), it.env));
    let mut meta = Meta::default().with("cmd:cwd", cwd.map(|it| it.display().to_string()));
    question.attachments = inquiry.attachments;
    let mut several = Vec::new();
    let is_text = matches!(inquiry.about, About::Text { .. });
    let (found, snapshot) = match inquiry.about {
        About::Text { text, .. } => (None, Some(text)),
        About::Found(found) => (Some(*found), None),
        About::Block { id, snapshot } => (terminal_session(host, &id).await?, snapshot),
        About::Several { agents, .. } => {
            for agent in &agents {
                several.push((agent.described(), record(host, agent.clone(), &env).await?));
            }
            (agents.into_iter().next(), None)
        }
    };
    let pane = found.as_ref().map_or_else(|| question.block.clone(), Conversation::block);
    if let Some(session) = found.filter(|it| !it.hosted) {
        meta = meta.with("agentProvider", session.provider.as_str());
        if let Some(folder) = session.folder.as_ref().filter(|folder| folder.is_dir()) {
            meta = meta.with("cmd:cwd", folder.display().to_string());
        }
        question.model.logged.clone_from(&session.model);
        env = session.env(&env);
        let (model, finder, known) =
            (session.model.clone(), provider::finder(&env), session.clone());
        let route = blocking(move || Ok(finder.route(&known))).await?;
        question.model.route = route.map(|name| Route { name, model, is_binding: true });
        question.context = Context::Own(record(host, session, &env).await?);
    } else if !is_text {
        let block = host.blocks.get(&pane).await?;
        meta = block.meta.clone();
        question.context = Context::Own(Arc::new(host.record(block)));
    }
    if let Some(snapshot) = snapshot {
        question = question.context(snapshot);
    }
    if !several.is_empty() {
        question.context = Context::Several(several);
    }
    let named = inquiry.provider.or_else(|| config.provider(meta.provider()));
    if let Some(route) = &mut question.model.route {
        route.is_binding = named.is_none();
    }
    if let Some(other) = named.filter(|it| !it.eq_ignore_ascii_case(meta.provider())) {
        meta = Meta::default().with("agentProvider", other).with("cmd:cwd", meta.text("cmd:cwd"));
        (question.model.logged, question.model.route) = (None, None);
        if let Context::Own(record) = question.context {
            question.context = Context::Given(record);
        }
    }
    let mut source = config.source(meta, env, Access::None);
    if let Some(folder) = source.meta.text("cmd:cwd") {
        let trust = super::store::Trust(host.blocks.database.clone());
        source.is_trusted = trust.get(folder.as_ref()).await? == Some(true);
    }
    Ok(config.apply(question.source(source), inquiry.read))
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

    let (record, query) = (question.record_on(host).await?, question.asking().query());
    let budget = question.budget.unwrap_or(CONTEXT_BUDGET).min(Question::MAX_CONTEXT_BYTES);
    let is_own = matches!(question.context, Context::Own(_));
    let may_fork = is_own && spec.runner.facts().forks;
    let (conversation, fork) = blocking(move || {
        let digest = Digest::of(&*record, &query, budget)?;
        let place = digest.course.session.clone().zip(digest.course.checkpoint.clone());
        let fork = place.filter(|_| may_fork).map(|(session, checkpoint)| {
            (
                Resume::Fork { session, checkpoint: checkpoint.id },
                digest.select(checkpoint.entries, budget),
            )
        });
        Ok((digest.select(0, budget), fork))
    })
    .await?;
    let since_fork;
    (spec.resume, since_fork) = fork.unwrap_or((Resume::Fresh, Selection::default()));
    let policy = if is_own && !question.block.starts_with(TERMINAL_PREFIX) {
        host.blocks.get(&question.block).await?.state.policy.unwrap_or(config.permission_policy)
    } else {
        // Nobody is there to ask beside a terminal session or a snapshot.
        Policy::ApproveReads
    };
    let (earlier, attachments) = (question.earlier.clone(), question.attachments.clone());
    Ok(Briefing {
        spec,
        read_only,
        policy: policy.beside(),
        conversation,
        since_fork,
        earlier,
        attachments,
    })
}
