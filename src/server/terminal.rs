//! What the pane WebSocket tells of terminal sessions.

use serde_json::{Value, json};

use crate::conversation::{Conversation, Entry, Kind, Outcome, Slice, State};
use crate::error::blocking;
use crate::host::Hub;
use crate::host::chat_event::{ChatEvent, Recorded};
use crate::{AgentEvent, Result, provider};

const LISTED_SESSIONS: usize = 30;
/// How much of the end of a conversation is shown.
const SHOWN_BYTES: usize = 1 << 20;

/// The live sessions, then the most recent. A pane's own CLI keeps a log too, which is left out.
pub(super) async fn list(hub: &Hub, limit: Option<u64>) -> Result<Value> {
    let hosted = hub.chats().cli_sessions().await?;
    let limit = limit.and_then(|it| it.try_into().ok()).unwrap_or(LISTED_SESSIONS);
    let env = hub.setup().env.clone();
    blocking(move || {
        let finder = provider::finder(&env);
        let sessions = finder.all().filter(|session| !hosted.contains(&session.id));
        Ok(sessions.take(limit).map(|session| describe(&session)).collect())
    })
    .await
}

/// The end of a session's conversation, in the shape of a pane's events.
pub(super) async fn events(hub: &Hub, session: Conversation) -> Result<Value> {
    let record = hub.record(session.clone()).await?;
    let slice = blocking(move || Slice::of(&*record, |_| true, SHOWN_BYTES)).await?;
    let events = slice.in_order().flat_map(|entry| as_events(entry).map(move |it| (entry, it)));
    let events = events.zip(1..).map(|((entry, event), seq)| {
        let at = entry.at_ms.unwrap_or(session.modified_ms);
        let mut recorded = json!(Recorded { block_id: session.block(), seq, at, event });
        recorded["entry"] = entry.number.into();
        recorded
    });
    let events: Value = events.collect();
    Ok(json!({"session": describe(&session), "hasMore": false, "events": events}))
}

fn as_events(entry: &Entry) -> impl Iterator<Item = ChatEvent> {
    let (text, tool_use_id) = (&entry.text, entry.number.to_string());
    let said = match entry.kind {
        kind if kind.is_users() => {
            ChatEvent::UserMessage { message_id: String::new(), text: text.clone() }
        }
        Kind::Reasoning | Kind::Summary => {
            ChatEvent::Agent(AgentEvent::Reasoning { delta: format!("{text}\n\n") })
        }
        Kind::Agent => ChatEvent::Agent(AgentEvent::AssistantText { delta: format!("{text}\n\n") }),
        Kind::Call(_) => {
            let (tool, input) = text.split_once([' ', '\n']).unwrap_or((text, ""));
            let (tool_use_id, tool, input) = (tool_use_id.clone(), tool.into(), input.into());
            ChatEvent::Agent(AgentEvent::ToolUse { tool_use_id, tool, input, preview: None })
        }
        kind => ChatEvent::Agent(AgentEvent::AssistantText {
            delta: format!("*{}:* {text}\n\n", kind.label()),
        }),
    };
    let result = entry.result.as_ref().map(|result| {
        let is_error = matches!(result.outcome, Outcome::Failed | Outcome::Refused);
        ChatEvent::Agent(AgentEvent::ToolResult {
            tool_use_id,
            output: result.text.clone(),
            is_error,
        })
    });
    [said].into_iter().chain(result)
}

fn describe(session: &Conversation) -> Value {
    let mut described = json!(session.status);
    let is_in_turn = matches!(session.status.state, State::Working | State::Waiting);
    for (name, value) in [
        ("sessionId", json!(session.block())),
        ("title", json!(session.title)),
        ("harness", json!(session.provider)),
        ("cwd", json!(session.folder.as_ref().map(|folder| folder.display().to_string()))),
        ("live", json!(session.live)),
        ("updatedMs", json!(session.modified_ms)),
        ("model", json!(session.model)),
        ("status", json!(if is_in_turn { "running" } else { "idle" })),
    ] {
        described[name] = value;
    }
    described
}
