//! A chat's events as an ACP client gets them.

use std::sync::Arc;

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentChunk,
    PermissionOption, PermissionOptionKind, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, SessionNotification, SessionUpdate, StopReason, ToolCall,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, UnstructuredCommandInput,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sessions::acpmux;
use super::{Connection, Follow, Outcome, Peer, failure};
use crate::host::chat::Feed;
use crate::host::chat_event::{ChatEvent, Recorded};
use crate::{AgentEvent, ErrorKind, lock};

const ALLOW: &str = "allow";

impl Connection {
    pub(super) fn follow(
        self: &Arc<Self>,
        Follow { session, after_seq, advertise }: Follow,
        peer: &Peer,
    ) {
        if advertise {
            let input =
                AvailableCommandInput::Unstructured(UnstructuredCommandInput::new("question"));
            let command =
                AvailableCommand::new("btw", "Ask a side question, outside this chat's history")
                    .input(input);
            let update =
                SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(vec![command]));
            let _ = peer.send_notification(SessionNotification::new(session.clone(), update));
        }
        if lock(&self.watched).insert(session.clone(), true).is_none() {
            let relay = Arc::clone(self).relay(
                self.hub.chats().feed(&session, after_seq),
                session,
                peer.clone(),
            );
            tokio::spawn(self.closed.clone().run_until_cancelled_owned(relay));
        }
    }

    async fn relay(self: Arc<Self>, mut feed: Feed, session: String, peer: Peer) {
        let mut running = None;
        while let Ok(recorded) = feed.next().await {
            if let ChatEvent::UserMessage { message_id, .. } = &recorded.event {
                running = Some(message_id.clone());
                // A client has shown its own prompt already.
                if lock(&self.prompts).contains_key(message_id) {
                    continue;
                }
            }
            if lock(&self.watched).get(&session) == Some(&true) {
                if !self.send_update(&recorded, &peer) {
                    let _ = UntypedMessage::new("_acpmux/event", to_wire(&recorded))
                        .and_then(|it| peer.send_notification(it));
                }
                self.pass_on_permission(&recorded, &peer);
            }
            match recorded.event {
                ChatEvent::Agent(last) if last.is_terminal() => {
                    let mut prompts = lock(&self.prompts);
                    // If the store has failed, the turn's message was never seen.
                    let any_here = || {
                        prompts.iter().find(|(_, it)| recorded.seq == 0 && it.session == session)
                    };
                    let ended = running.take().or_else(|| any_here().map(|(id, _)| id.clone()));
                    if let Some(waiting) = ended.and_then(|id| prompts.remove(&id)) {
                        let _ = waiting.responder.respond_with_result(stop_reason(last));
                    }
                }
                ChatEvent::Closed => break,
                _ => {}
            }
        }
        lock(&self.watched).remove(&session);
    }

    /// Returns false if ACP has no update for this event.
    pub(super) fn send_update(&self, recorded: &Recorded, peer: &Peer) -> bool {
        let sent = notification(recorded).filter(|_| !self.closed.is_cancelled());
        sent.map(|notification| peer.send_notification(notification)).is_some()
    }

    pub(super) fn pass_on_permission(self: &Arc<Self>, recorded: &Recorded, peer: &Peer) {
        let ChatEvent::PermissionRequest { request_id, call } = recorded.event.clone() else {
            return;
        };
        let (chats, session, peer) =
            (Arc::clone(self.hub.chats()), recorded.block_id.clone(), peer.clone());
        if !chats.is_asking(&session, &request_id) {
            return;
        }
        let kind = ToolKind::deserialize(json!(call.kind)).unwrap_or_default();
        let fields = ToolCallUpdateFields::new().title(call.tool).kind(kind).raw_input(call.input);
        let options = vec![
            PermissionOption::new(ALLOW, "Allow", PermissionOptionKind::AllowOnce),
            PermissionOption::new("reject", "Reject", PermissionOptionKind::RejectOnce),
        ];
        let request = RequestPermissionRequest::new(
            session.clone(),
            ToolCallUpdate::new(call.tool_use_id, fields),
            options,
        );
        let sent = peer.send_request(request);
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let allowed = match sent.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(choice)) => &*choice.option_id.0 == ALLOW,
                // Another client may still answer.
                Err(_) if peer.is_incoming_closed() => return,
                _ => false,
            };
            let _ = chats.decide(&session, &request_id, allowed);
        }));
    }
}

pub(super) fn stop_reason(last: AgentEvent) -> Outcome<PromptResponse> {
    match last {
        AgentEvent::Error(error) if error.kind == ErrorKind::Cancelled => {
            Ok(PromptResponse::new(StopReason::Cancelled))
        }
        AgentEvent::Error(error) => Err(failure(error)),
        _ => Ok(PromptResponse::new(StopReason::EndTurn)),
    }
}

pub(super) fn update(event: &AgentEvent) -> Option<SessionUpdate> {
    Some(match event.clone() {
        AgentEvent::AssistantText { delta } => {
            SessionUpdate::AgentMessageChunk(ContentChunk::new(delta.into()))
        }
        AgentEvent::Reasoning { delta } => {
            SessionUpdate::AgentThoughtChunk(ContentChunk::new(delta.into()))
        }
        AgentEvent::ToolUse { tool_use_id, tool, input, .. } => SessionUpdate::ToolCall(
            ToolCall::new(tool_use_id, tool).status(ToolCallStatus::InProgress).raw_input(input),
        ),
        AgentEvent::ToolResult { tool_use_id, output, is_error } => {
            let status = if is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
            let fields = ToolCallUpdateFields::new().status(status).content(vec![output.into()]);
            SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(tool_use_id, fields))
        }
        _ => return None,
    })
}

fn notification(recorded: &Recorded) -> Option<SessionNotification> {
    let update = match &recorded.event {
        ChatEvent::UserMessage { text, .. } => {
            SessionUpdate::UserMessageChunk(ContentChunk::new(text.clone().into()))
        }
        ChatEvent::Agent(event) => update(event)?,
        _ => return None,
    };
    Some(
        SessionNotification::new(recorded.block_id.clone(), update)
            .meta(acpmux(json!({"seq": recorded.seq}))),
    )
}

/// An event as `_acpmux/attach` and `_acpmux/event` give it.
pub(super) fn to_wire(recorded: &Recorded) -> Value {
    let (dir, kind, msg) = match (&recorded.event, notification(recorded).map(|it| json!(it))) {
        (ChatEvent::Agent(_), Some(params)) => (
            "in",
            params["update"]["sessionUpdate"].clone(),
            json!({"jsonrpc": "2.0", "method": "session/update", "params": params}),
        ),
        (ChatEvent::Agent(last), _) if last.is_terminal() => {
            ("mux", "turn_end".into(), json!(last))
        }
        (event, _) => ("mux", json!(event)["type"].take(), json!(event)),
    };
    json!({"sessionId": recorded.block_id, "seq": recorded.seq, "at": recorded.at, "dir": dir, "kind": kind, "msg": msg})
}
