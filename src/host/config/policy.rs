//! Which of an agent's requests for permission the host answers by itself.

use serde::{Deserialize, Serialize};

/// How the host answers an agent's permission requests. Strictest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Policy {
    DenyAll,
    #[default]
    Ask,
    ApproveReads,
    ApproveEdits,
    ApproveAll,
}

impl Policy {
    /// The policy of a side session beside a chat with this one.
    pub fn beside(self) -> Self {
        self.min(Self::ApproveReads)
    }

    /// Whether to allow a tool of this ACP `kind`, or `None` to ask the client.
    pub fn decide(self, kind: &str, in_side_session: bool) -> Option<bool> {
        let reads = matches!(kind, "read" | "search" | "fetch" | "think");
        let edits = matches!(kind, "edit" | "delete" | "move");
        match self {
            _ if in_side_session && !reads => Some(false),
            Self::DenyAll => Some(false),
            Self::Ask => None,
            Self::ApproveReads => reads.then_some(true),
            Self::ApproveEdits => (reads || edits).then_some(true),
            Self::ApproveAll => Some(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_policy_lets_a_side_session_do_more_than_read() {
        use Policy::{ApproveAll, ApproveEdits, ApproveReads, Ask, DenyAll};
        let chats = [DenyAll, Ask, ApproveReads, ApproveEdits, ApproveAll];
        let decisions = |kind| chats.map(|policy| policy.beside().decide(kind, true));
        assert_eq!(decisions("read"), [Some(false), None, Some(true), Some(true), Some(true)]);
        for kind in ["edit", "delete", "move", "execute", "switch_mode", "other", "unheard-of"] {
            assert_eq!(decisions(kind), [Some(false); 5], "{kind}");
        }
    }
}
