//! A question as btw's own front ends put it, before config and history have had their say.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::thread::{Earlier, Place};
use crate::Effort;
use crate::context::Attachment;
use crate::conversation::Conversation;
use crate::meta::Env;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inquiry {
    pub about: About,
    pub text: String,
    pub attachments: Vec<Attachment>,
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
    Block { id: String, snapshot: Option<String> },
    /// As it stood when it was chosen.
    Found(Box<Conversation>),
    /// Plain text, which may be empty. `conversation` names it in the history.
    Text { conversation: String, text: String },
    /// Agents that share one question. The first sets who answers, and on which route.
    Several { conversation: String, agents: Vec<Conversation> },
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

impl Caller {
    pub fn place(&self) -> Place {
        Place {
            folder: self.cwd.display().to_string(),
            tmux_pane: self.env.get("TMUX_PANE").cloned(),
        }
    }
}

impl About {
    pub fn block(&self) -> String {
        match self {
            Self::Block { id, .. } => id.clone(),
            Self::Found(conversation) => conversation.block(),
            Self::Text { .. } => "text".into(),
            Self::Several { agents, .. } => {
                agents.iter().map(Conversation::block).collect::<Vec<_>>().join(",")
            }
        }
    }

    pub fn conversation(&self) -> String {
        match self {
            Self::Text { conversation, .. } | Self::Several { conversation, .. } => {
                conversation.clone()
            }
            _ => self.block(),
        }
    }
}

impl Inquiry {
    /// A side question that carries nothing along and stores nothing.
    pub fn new(about: About, text: impl Into<String>) -> Self {
        Self {
            about,
            text: text.into(),
            attachments: Vec::new(),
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
