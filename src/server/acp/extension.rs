//! `_acpmux/btw` and its companions. `docs/acpmux.schema.json` describes them.

use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{PromptResponse, SessionNotification};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Connection, Follow, Handled, Outcome, Peer, failure, updates};
use crate::agent::Access;
use crate::host::inquiry::{About, Inquiry};
use crate::provider;
use crate::{AgentEvent, Error, lock};

const EVENTS_PER_PAGE: u32 = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asking {
    session_id: String,
    question: String,
    model: Option<String>,
    inline: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    session_id: String,
    after_seq: Option<u64>,
    purge: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Folder {
    cwd: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Verdict {
    cwd: PathBuf,
    level: Level,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Trusted,
    Untrusted,
    Unknown,
}

impl Connection {
    pub(super) async fn side_question(&self, asking: Asking) -> Outcome<Handled> {
        let about = About::Block { id: asking.session_id, snapshot: None };
        let read = asking.inline != Some(true);
        let request = Inquiry { model: asking.model, read, ..Inquiry::new(about, asking.question) };
        let question = self.admit(request.clone()).await?;
        if !read {
            return match self.answer_inline(request, &self.closed, drop).await {
                AgentEvent::Done { response, .. } => Ok(json!({"text": response}).into()),
                AgentEvent::Error(error) => Err(failure(error)),
                _ => Err(failure(Error::internal("an answer with no end"))),
            };
        }
        let opened = self.hub.open_side(&question).await.map_err(failure)?;
        let follow = Follow { session: opened.session_id.clone(), after_seq: 0, advertise: false };
        Ok(Handled { result: json!(opened), follow: Some(follow) })
    }

    /// Answers `/btw` in a plain ACP client, as a reply that the chat never records.
    pub(super) fn start_aside(
        self: &Arc<Self>,
        session: String,
        question: String,
        responder: Responder<PromptResponse>,
        peer: &Peer,
    ) {
        let (connection, peer, cancel) =
            (Arc::clone(self), peer.clone(), self.closed.child_token());
        lock(&self.asides).insert(session.clone(), cancel.clone());
        tokio::spawn(async move {
            let answer = async {
                let mut request =
                    Inquiry::new(About::Block { id: session.clone(), snapshot: None }, question);
                let source = connection.admit(request.clone()).await?.source;
                // An agent that btw cannot seal can still answer in a side session.
                request.read =
                    source.is_some_and(|source| provider::runner(source.meta.provider()).is_err());
                let show = |event| {
                    drop(updates::update(&event).map(|it| {
                        peer.send_notification(SessionNotification::new(session.clone(), it))
                    }));
                };
                updates::stop_reason(connection.answer_inline(request, &cancel, show).await)
            };
            let outcome = answer.await;
            lock(&connection.asides).remove(&session);
            responder.respond_with_result(outcome)
        });
    }

    /// Checks the caller, the question and the folder before anything is created.
    async fn admit(&self, request: Inquiry) -> Outcome<crate::Question> {
        self.check_not_remote()?;
        crate::Question::new("", request.text.as_str()).check().map_err(failure)?;
        let config = self.hub.setup().config().await.map_err(failure)?;
        let question = self.hub.resolve(request).await.map_err(failure)?;
        if let Some(source) = &question.source {
            let spec =
                config.spec(source, question.model.clone(), Access::ReadOnly).map_err(failure)?;
            self.check_trust(&spec.cwd).await?;
        }
        Ok(question)
    }

    /// Passes each event to `show`, and returns the last.
    async fn answer_inline(
        &self,
        request: Inquiry,
        cancel: &CancellationToken,
        show: impl Fn(AgentEvent),
    ) -> AgentEvent {
        let mut answer = self.hub.answer(request).await;
        while let Some(Some(chunk)) = cancel.run_until_cancelled(answer.next()).await {
            if chunk.done {
                return chunk.event;
            }
            show(chunk.event);
        }
        AgentEvent::Error(Error::cancelled())
    }

    pub(super) async fn attach(self: &Arc<Self>, target: Target, peer: &Peer) -> Outcome<Handled> {
        let (chats, session) = (self.hub.chats(), target.session_id);
        let summary = chats.summary(&session).await.map_err(failure)?;
        let last_seq = chats.last_seq(&session).await.map_err(failure)?;
        let mut events = chats
            .events(&session, target.after_seq.unwrap_or(0), EVENTS_PER_PAGE)
            .await
            .map_err(failure)?;
        // Anything newer comes as an update.
        events.retain(|recorded| recorded.seq <= last_seq);
        for recorded in &events {
            self.pass_on_permission(recorded, peer);
        }
        let has_more = events.last().is_some_and(|recorded| recorded.seq < last_seq);
        let events: Vec<_> = events.iter().map(updates::to_wire).collect();
        let result =
            json!({"session": summary, "events": events, "hasMore": has_more, "lastSeq": last_seq});
        Ok(Handled {
            result,
            follow: Some(Follow { session, after_seq: last_seq, advertise: false }),
        })
    }

    pub(super) fn detach(&self, target: &Target) -> Handled {
        // The relay goes on, since a prompt may still wait for the end of its turn.
        lock(&self.watched).entry(target.session_id.clone()).and_modify(|is_sent| *is_sent = false);
        json!({}).into()
    }

    pub(super) async fn info(&self, target: &Target) -> Outcome<Handled> {
        Ok(json!(self.hub.chats().summary(&target.session_id).await.map_err(failure)?).into())
    }

    pub(super) async fn kill(&self, target: &Target) -> Outcome<Handled> {
        self.hub
            .chats()
            .kill(&target.session_id, target.purge == Some(true))
            .await
            .map_err(failure)?;
        Ok(json!({}).into())
    }

    pub(super) async fn trust(&self, Folder { cwd }: &Folder) -> Outcome<Handled> {
        let level = match self.hub.trust().get(cwd).await.map_err(failure)? {
            Some(true) => Level::Trusted,
            Some(false) => Level::Untrusted,
            None => Level::Unknown,
        };
        Ok(json!({"cwd": cwd, "level": level}).into())
    }

    pub(super) async fn set_trust(&self, Verdict { cwd, level }: &Verdict) -> Outcome<Handled> {
        self.check_not_remote()?;
        if !cwd.is_absolute() || (*level == Level::Trusted && !cwd.is_dir()) {
            let message = format!(
                "{} is not a folder. Give the whole path of one that exists.",
                cwd.display()
            );
            return Err(failure(Error::new(crate::ErrorKind::FolderMissing, message)));
        }
        let trusted = (*level != Level::Unknown).then_some(*level == Level::Trusted);
        self.hub.trust().set(cwd, trusted).await.map_err(failure)?;
        Ok(json!({"cwd": cwd, "level": level}).into())
    }
}
