//! What the pane WebSocket tells of terminal sessions.

use serde_json::{Value, json};

use crate::error::blocking;
use crate::host::Hub;
use crate::host::chat_event::{ChatEvent, Recorded};
use crate::host::inquiry::terminal_block;
use crate::provider::terminal::{self, TerminalSession};
use crate::{AgentEvent, Result, Role};

const LISTED_SESSIONS: usize = 30;
/// How much of the end of a log is shown.
const SHOWN_LOG_BYTES: u64 = 2 << 20;

/// The live sessions, then the most recent. A pane's own CLI keeps a log too, which is left out.
pub(super) async fn list(hub: &Hub, limit: Option<u64>) -> Result<Value> {
    let hosted = hub.chats().cli_sessions().await?;
    let limit = limit.and_then(|it| it.try_into().ok()).unwrap_or(LISTED_SESSIONS);
    let env = hub.setup().env.clone();
    blocking(move || {
        let sessions = terminal::all(&env).filter(|session| !hosted.contains(&session.id));
        Ok(sessions.take(limit).map(|session| describe(&session)).collect())
    })
    .await
}

/// The end of a session's conversation, in the shape of a pane's events.
pub(super) fn events(session: &TerminalSession) -> Result<Value> {
    let entries = session.tail(SHOWN_LOG_BYTES)?.entries.into_iter().zip(1..);
    let events = entries.map(|(entry, seq)| {
        let (text, tool_use_id) = (entry.text, String::new());
        let event = match entry.role {
            Role::User => ChatEvent::UserMessage { message_id: String::new(), text },
            Role::Reasoning | Role::Summary => {
                ChatEvent::Agent(AgentEvent::Reasoning { delta: text + "\n\n" })
            }
            Role::Assistant | Role::Text => {
                ChatEvent::Agent(AgentEvent::AssistantText { delta: text + "\n\n" })
            }
            Role::ToolCall => {
                let (tool, input) = text.split_once(' ').unwrap_or((&text, ""));
                ChatEvent::Agent(AgentEvent::ToolUse {
                    tool_use_id,
                    tool: tool.into(),
                    input: input.into(),
                    preview: None,
                })
            }
            Role::ToolResult | Role::ToolError => ChatEvent::Agent(AgentEvent::ToolResult {
                tool_use_id,
                output: text,
                is_error: entry.role == Role::ToolError,
            }),
        };
        Recorded { block_id: terminal_block(session), seq, at: session.modified_ms, event }
    });
    let (mut described, latest) = (describe(session), session.latest());
    described["model"] = latest.model.into();
    described["status"] = if latest.working { "running" } else { "idle" }.into();
    Ok(json!({"session": described, "hasMore": false, "events": events.collect::<Vec<_>>()}))
}

fn describe(session: &TerminalSession) -> Value {
    json!({
        "sessionId": terminal_block(session),
        "title": session.title,
        "harness": session.provider,
        "cwd": session.folder.as_ref().map(|folder| folder.display().to_string()),
        "live": session.live,
        "updatedMs": session.modified_ms,
    })
}
