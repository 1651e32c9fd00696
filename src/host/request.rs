//! A question as btw's own front ends put it, before config and history have had their say.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Bundled;
use super::config::Config;
use crate::agent::Access;
use crate::context::Exchange;
use crate::error::blocking;
use crate::meta::Env;
use crate::provider::terminal::{self, TerminalSession};
use crate::side::Context;
use crate::{Meta, Question, Result};

/// A terminal session stands in as the block with this before its id.
const TERMINAL_PREFIX: &str = "terminal-";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub about: About,
    pub text: String,
    /// Has another provider than the conversation's own answer.
    pub provider: Option<String>,
    pub model: Option<String>,
    pub budget: Option<usize>,
    pub timeout: Option<Duration>,
    /// Exchanges to carry along, or `None` to take them from the history.
    pub earlier: Option<Vec<Exchange>>,
    pub keep_in_history: bool,
    /// Asks in a side session, which can read files.
    pub read: bool,
    /// Who asks, if not the host itself.
    pub caller: Option<Caller>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum About {
    /// A pane, or a terminal session by its block id.
    Block {
        id: String,
        snapshot: Option<String>,
    },
    Terminal(TerminalSession),
    /// Plain text, which may be empty. `conversation` names it in the history.
    Text {
        conversation: String,
        text: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub cwd: PathBuf,
    /// Stays in memory.
    pub env: Env,
}

impl About {
    pub fn block(&self) -> String {
        match self {
            Self::Block { id, .. } => id.clone(),
            Self::Terminal(session) => terminal_block(session),
            Self::Text { .. } => "text".into(),
        }
    }

    pub fn conversation(&self) -> String {
        match self {
            Self::Text { conversation, .. } => conversation.clone(),
            _ => self.block(),
        }
    }
}

pub(crate) fn terminal_block(session: &TerminalSession) -> String {
    format!("{TERMINAL_PREFIX}{}", session.id)
}

impl Request {
    /// A side question that carries nothing along and stores nothing.
    pub fn new(about: About, text: impl Into<String>) -> Self {
        Self {
            about,
            text: text.into(),
            provider: None,
            model: None,
            budget: None,
            timeout: None,
            earlier: Some(Vec::new()),
            keep_in_history: false,
            read: false,
            caller: None,
        }
    }
}

impl Bundled {
    /// The terminal session that `block` stands for, if it stands for one.
    pub async fn terminal_session(&self, block: &str) -> Result<Option<TerminalSession>> {
        let Some(id) = block.strip_prefix(TERMINAL_PREFIX).map(String::from) else {
            return Ok(None);
        };
        let env = self.env.clone();
        blocking(move || terminal::with_id(&env, &id)).await.map(Some)
    }

    /// The question, with its source, its context and its limits filled in.
    pub async fn resolve(&self, request: Request, config: &Config) -> Result<Question> {
        let mut question = Question::new(request.about.block(), request.text);
        (question.budget, question.timeout) = (request.budget, request.timeout);
        question.model.asked = request.model;
        question.earlier = if let Some(earlier) = request.earlier {
            earlier
        } else {
            self.store.expire_history(config.history_days).await?;
            self.store.exchanges(&request.about.conversation()).await?
        };
        let (cwd, env) =
            request.caller.map_or((None, self.env.clone()), |it| (Some(it.cwd), it.env));
        let mut meta = Meta::default().with("cmd:cwd", cwd.map(|it| it.display().to_string()));
        let (session, snapshot) = match request.about {
            About::Terminal(session) => (Some(session), None),
            About::Text { text, .. } => (None, Some(text)),
            About::Block { id, snapshot } => {
                let session = self.terminal_session(&id).await?;
                if session.is_none() {
                    meta = self.store.block(&id).await?.meta;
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
        if let Some(other) = request.provider.filter(|it| !it.eq_ignore_ascii_case(meta.provider()))
        {
            meta =
                Meta::default().with("agentProvider", other).with("cmd:cwd", meta.text("cmd:cwd"));
            question.model.logged = None;
        }
        Ok(config.apply(question.source(config.source(meta, env, Access::None)), request.read))
    }
}

impl Config {
    /// Fills in what `question`, which carries its source, leaves open.
    pub fn apply(&self, mut question: Question, is_side_session: bool) -> Question {
        let harness = question.source.as_ref().map_or("", |source| source.meta.provider());
        let asked = question.model.asked.take().filter(|model| !model.trim().is_empty());
        question.model.asked = asked.or_else(|| self.model(harness, &self.family(harness)));
        question.timeout = question.timeout.or(self.timeout());
        question.budget =
            question.budget.or(self.budget.filter(|_| !is_side_session).map(Into::into));
        question
    }
}
