//! What happens in a chat, as it is stored and published.

use serde::{Deserialize, Serialize};

use crate::agent::driver::Permission;
use crate::provider::describe_call;
use crate::{AgentEvent, Role, Transcript};

/// An event with its place in a chat's transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recorded {
    pub block_id: String,
    /// Counts from 1. It is 0 for an event that could not be stored.
    pub seq: u64,
    /// In milliseconds since the Unix epoch.
    pub at: u64,
    pub event: ChatEvent,
}

/// A turn is a user's message, other events, and one terminal [`AgentEvent`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum ChatEvent {
    UserMessage {
        message_id: String,
        text: String,
    },
    PermissionRequest {
        request_id: String,
        #[serde(flatten)]
        call: Permission,
    },
    PermissionDecision {
        request_id: String,
        allowed: bool,
    },
    /// A side session was forked from this chat.
    ForkChild {
        session_id: String,
    },
    /// The chat has been deleted, so this is never stored.
    Closed,
    #[serde(untagged)]
    Agent(AgentEvent),
}

impl ChatEvent {
    pub fn apply_to(&self, transcript: &mut Transcript) {
        match self {
            Self::UserMessage { text, .. } => {
                transcript.push(Role::User, text);
                transcript.in_progress = true;
            }
            Self::Agent(AgentEvent::AssistantText { delta }) => {
                transcript.append(Role::Assistant, delta);
            }
            Self::Agent(AgentEvent::Reasoning { delta }) => {
                transcript.append(Role::Reasoning, delta);
            }
            Self::Agent(AgentEvent::ToolUse { tool, input, .. }) => {
                transcript.push(Role::ToolCall, describe_call(tool, input));
            }
            Self::Agent(AgentEvent::ToolResult { output, is_error, .. }) => {
                transcript.push(if *is_error { Role::ToolError } else { Role::ToolResult }, output);
            }
            Self::Agent(AgentEvent::Status { .. }) => {
                transcript.entries.pop_if(|unfinished| unfinished.role == Role::Assistant);
            }
            Self::Agent(event) if event.is_terminal() => transcript.in_progress = false,
            _ => {}
        }
    }
}
