//! A question as btw's own front ends put it, before config and history have had their say.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::thread::Earlier;
use crate::Effort;
use crate::meta::Env;
use crate::provider::terminal::TerminalSession;

/// A terminal session stands in as the block with this before its id.
pub(super) const TERMINAL_PREFIX: &str = "terminal-";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inquiry {
    pub about: About,
    pub text: String,
    /// Has another provider than the conversation's own answer.
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub budget: Option<usize>,
    pub timeout: Option<Duration>,
    pub earlier: Earlier,
    pub keep: Keep,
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

/// Where an exchange is kept, so that another can follow up on it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Keep {
    Nowhere,
    InMemory,
    /// In memory all the same, if config turns the history off.
    InHistory,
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

impl Inquiry {
    /// A side question that carries nothing along and stores nothing.
    pub fn new(about: About, text: impl Into<String>) -> Self {
        Self {
            about,
            text: text.into(),
            provider: None,
            model: None,
            effort: None,
            budget: None,
            timeout: None,
            earlier: Earlier::Nothing,
            keep: Keep::Nowhere,
            read: false,
            caller: None,
        }
    }
}
