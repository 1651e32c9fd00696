//! ACP's own methods.

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ContentBlock, EmbeddedResourceResource, Implementation, InitializeResponse,
    ListSessionsRequest, ListSessionsResponse, LoadSessionRequest, LoadSessionResponse,
    NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, PromptResponse,
    SessionCapabilities, SessionInfo, SessionListCapabilities, SessionMode, SessionModeState,
    SetSessionModeRequest,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Connection, Follow, Handled, Outcome, Peer, Waiting, failure, parse};
use crate::host::chat::{Prompt, Summary};
use crate::host::store::ChatState;
use crate::side::session::Policy;
use crate::{Error, ErrorKind, Meta, lock};

/// `_meta.acpmux` of `session/new`.
#[derive(Deserialize)]
struct Choices {
    harness: Option<String>,
    model: Option<String>,
    policy: Option<Policy>,
}

pub(super) fn initialize() -> Value {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    let response = InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("btw", env!("CARGO_PKG_VERSION")))
        .meta(acpmux(json!({"capabilities": ["btw-inline-v1"]})));
    json!(response)
}

pub(super) fn acpmux(value: Value) -> Map<String, Value> {
    Map::from_iter([("acpmux".into(), value)])
}

impl Connection {
    pub(super) async fn new_session(&self, request: NewSessionRequest) -> Outcome<Handled> {
        let choices: Choices =
            parse(request.meta.and_then(|mut meta| meta.remove("acpmux")).unwrap_or_default())?;
        self.check_trust(&request.cwd).await?;
        let chats = self.hub.chats();
        let config = self.hub.setup().config().await.map_err(failure)?;
        let harness = choices.harness.or_else(|| self.default_harness.clone());
        let harness =
            harness.unwrap_or_else(|| config.default_provider(&self.hub.setup().env).into());
        let meta = Meta::default()
            .with("agentProvider", harness)
            .with("cmd:cwd", request.cwd.display().to_string());
        let model = choices.model.filter(|model| !model.trim().is_empty());
        let state = ChatState { model, policy: choices.policy, ..ChatState::default() };
        let session = chats.open_pane(meta, state).await.map_err(failure)?;
        let summary = chats.summary(&session).await.map_err(failure)?;
        let response = NewSessionResponse::new(session.clone())
            .modes(modes(&summary))
            .meta(acpmux(json!(summary)));
        Ok(Handled {
            result: json!(response),
            follow: Some(Follow { session, after_seq: 0, advertise: true }),
        })
    }

    pub(super) async fn load_session(
        self: &Arc<Self>,
        request: &LoadSessionRequest,
        peer: &Peer,
    ) -> Outcome<Handled> {
        let (chats, session) = (self.hub.chats(), request.session_id.to_string());
        let summary = chats.summary(&session).await.map_err(failure)?;
        let mut after_seq = 0;
        for recorded in chats.events(&session, 0, u32::MAX).await.map_err(failure)? {
            after_seq = recorded.seq;
            self.send_update(&recorded, peer);
            self.pass_on_permission(&recorded, peer);
        }
        let response =
            LoadSessionResponse::new().modes(modes(&summary)).meta(acpmux(json!(summary)));
        Ok(Handled {
            result: json!(response),
            follow: Some(Follow { session, after_seq, advertise: true }),
        })
    }

    pub(super) async fn list_sessions(&self, request: &ListSessionsRequest) -> Outcome<Handled> {
        let folder =
            request.cwd.as_ref().map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.clone()));
        let panes = self.hub.chats().panes().await.map_err(failure)?.into_iter();
        let listed = panes
            .filter(|pane| folder.as_ref().is_none_or(|folder| *folder == pane.cwd))
            .map(|pane| {
                SessionInfo::new(pane.session_id.clone(), pane.cwd.clone())
                    .meta(acpmux(json!(pane)))
                    .title(pane.title)
            });
        Ok(json!(ListSessionsResponse::new(listed.collect())).into())
    }

    pub(super) async fn set_mode(&self, request: SetSessionModeRequest) -> Outcome<Handled> {
        let (chats, session, mode) =
            (self.hub.chats(), &request.session_id.0, request.mode_id.to_string());
        let offered = chats.summary(session).await.map_err(failure)?.available_modes;
        if !offered.contains(&mode) {
            let message = format!(
                "this session cannot enter the mode {mode:?}. It offers: {}.",
                offered.join(", ")
            );
            return Err(failure(Error::new(ErrorKind::BadRequest, message)));
        }
        chats.change(session, |block| block.state.mode = Some(mode)).await.map_err(failure)?;
        Ok(json!({}).into())
    }

    /// Queues the prompt. Whoever sees its turn end responds.
    pub(super) async fn prompt(
        self: &Arc<Self>,
        request: PromptRequest,
        responder: Responder<PromptResponse>,
        peer: &Peer,
    ) -> Outcome<()> {
        let session = request.session_id.to_string();
        let text = request.prompt.iter().filter_map(text_of).collect::<Vec<_>>().join("\n");
        if let Some(question) = text
            .trim_start()
            .strip_prefix("/btw")
            .filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        {
            self.start_aside(session, question.trim().into(), responder, peer);
            return Ok(());
        }
        let admit = async {
            let chats = self.hub.chats();
            if chats.block(&session).await.map_err(failure)?.state.beside.is_some() {
                self.check_not_remote()?;
            }
            let after_seq = chats.last_seq(&session).await.map_err(failure)?;
            self.follow(Follow { session: session.clone(), after_seq, advertise: false }, peer);
            Prompt::new(&text, None).map_err(failure)
        };
        let prompt = match admit.await {
            Ok(prompt) => prompt,
            Err(error) => return responder.respond_with_error(error),
        };
        let (id, stop) = (prompt.id.clone(), prompt.stop.clone());
        lock(&self.prompts)
            .insert(id.clone(), Waiting { session: session.clone(), stop, responder });
        if let Err(error) = self.hub.send(&session, prompt).await
            && let Some(waiting) = lock(&self.prompts).remove(&id)
        {
            return waiting.responder.respond_with_error(failure(error));
        }
        Ok(())
    }

    /// While a `/btw` is being answered, a cancel is meant for that and not for the main turn.
    pub(super) async fn cancel(&self, session: &str) -> Outcome<()> {
        if let Some(aside) = lock(&self.asides).remove(session) {
            aside.cancel();
            return Ok(());
        }
        lock(&self.prompts)
            .values()
            .filter(|it| it.session == session)
            .for_each(|it| it.stop.cancel());
        self.hub.chats().stop(session, false).await.map_err(failure)
    }
}

fn modes(summary: &Summary) -> Option<SessionModeState> {
    let offered = summary.available_modes.iter().map(|mode| SessionMode::new(mode.clone(), mode));
    Some(SessionModeState::new(summary.current_mode_id.clone()?, offered.collect()))
}

fn text_of(block: &ContentBlock) -> Option<String> {
    match block {
        ContentBlock::Text(text) => Some(text.text.clone()),
        ContentBlock::ResourceLink(link) => Some(link.uri.clone()),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => {
                Some(format!("{}:\n{}", file.uri, file.text))
            }
            _ => None,
        },
        _ => None,
    }
}
