//! What an agent that may read files is started with, and told.

use super::session::{Policy, ReadOnly};
use crate::Started;
use crate::agent::{Resume, Spec};
use crate::context::{self, Exchange, Selection};

/// All that is needed to start a read-only agent, the first time or again. It stays in memory,
/// where no client can change it.
pub(crate) struct Briefing {
    pub spec: Spec,
    pub read_only: ReadOnly,
    pub policy: Policy,
    /// For an agent that is not a fork.
    pub conversation: Selection,
    pub earlier: Vec<Exchange>,
}

impl Briefing {
    /// What goes before the question for an agent that was just started for `spec`. `own` is
    /// what its side session has been asked so far.
    pub fn context(&self, spec: &Spec, own: &[Exchange]) -> String {
        let conversation = if spec.resume == Resume::Fresh { &*self.conversation.text } else { "" };
        context::prompt(&context::reference(conversation, &[&self.earlier, own].concat()), "")
    }

    /// How much of the conversation an agent that was started for `spec` gets.
    pub fn extent(&self, spec: &Spec) -> Started {
        let total_bytes = self.conversation.total_bytes;
        let is_fork = spec.resume != Resume::Fresh;
        let sent_bytes = if is_fork { total_bytes } else { self.conversation.text.len() };
        Started { sent_bytes, total_bytes, ..Started::default() }
    }
}
