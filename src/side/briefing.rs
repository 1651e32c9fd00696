//! What an agent that may read files is started with, and told.

use super::session::{Policy, ReadOnly};
use crate::Started;
use crate::agent::{Resume, Spec};
use crate::context::{self, Attachment, Exchange, QUESTION_MARK, Selection};

/// All that is needed to start a read-only agent, the first time or again. It stays in memory,
/// where no client can change it.
pub(crate) struct Briefing {
    pub spec: Spec,
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only side sessions report it"))]
    pub read_only: ReadOnly,
    pub policy: Policy,
    /// For an agent that is not a fork.
    pub conversation: Selection,
    /// For a fork, which has the conversation only up to the end of the last finished turn.
    pub since_fork: Selection,
    pub earlier: Vec<Exchange>,
    pub attachments: Vec<Attachment>,
}

impl Briefing {
    /// What goes before the question for an agent that was just started for `spec`. `own` is
    /// what its side session has been asked so far.
    pub fn context(&self, spec: &Spec, own: &[Exchange]) -> String {
        let beside = context::beside(&[&self.earlier, own].concat(), &self.attachments);
        let selection = self.selection(spec);
        selection.wrapped() + &beside + &selection.notes + QUESTION_MARK
    }

    /// How much of the conversation an agent that was started for `spec` gets.
    pub fn extent(&self, spec: &Spec) -> Started {
        let (total_bytes, sent) = (self.conversation.total_bytes, self.selection(spec));
        let left_out = sent.total_bytes.saturating_sub(sent.text.len());
        Started::sending(total_bytes.saturating_sub(left_out), total_bytes, sent.is_pending_cut)
    }

    pub fn selection(&self, spec: &Spec) -> &Selection {
        if spec.resume == Resume::Fresh { &self.conversation } else { &self.since_fork }
    }
}
