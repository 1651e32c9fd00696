//! `_acpmux/btw` and its companions. `docs/acpmux.schema.json` describes them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::connection::{Connection, Follow, Handled};
use super::errors::{Outcome, failure};
use super::outlet::Peer;
use super::wire;
use crate::agent::Access;
use crate::context::Attachment;
use crate::host::chat::Start;
use crate::host::inquiry::{About, Inquiry};
use crate::host::thread::Earlier;
use crate::{AgentEvent, Error};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asking {
    session_id: String,
    question: String,
    model: Option<String>,
    effort: Option<crate::Effort>,
    inline: Option<bool>,
    #[serde(default)]
    attachments: Vec<Attachment>,
    after: Option<String>,
    again: Option<String>,
    wait: Option<bool>,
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

pub(super) async fn side_question(client: &Connection, asking: Asking) -> Outcome<Handled> {
    let about = About::Block { id: asking.session_id, snapshot: None };
    let read = asking.inline != Some(true);
    let request = Inquiry {
        model: asking.model,
        effort: asking.effort,
        attachments: asking.attachments,
        earlier: Earlier::linked(asking.after, asking.again).unwrap_or_default(),
        read,
        ..Inquiry::new(about, asking.question)
    };
    let question = admit(client, request.clone()).await?;
    if !read {
        let mut answer = client.hub.answer(request).await;
        while let Some(Some(chunk)) = client.relay.closed.run_until_cancelled(answer.next()).await {
            match chunk.event {
                AgentEvent::Done { response, .. } => return Ok(json!({"text": response}).into()),
                AgentEvent::Error(error) => return Err(failure(error)),
                _ => {}
            }
        }
        return Err(failure(Error::cancelled()));
    }
    let start = if asking.wait == Some(false) { Start::InTurn } else { Start::First };
    let opened = client.hub.open_side(&question, start).await.map_err(failure)?;
    let follow = Follow { session: opened.session_id.clone(), after_seq: 0, advertise: false };
    Ok(Handled { result: json!(opened), follow: Some(follow) })
}

/// Checks the caller, the question and the folder before anything is created.
pub(super) async fn admit(client: &Connection, request: Inquiry) -> Outcome<crate::Question> {
    client.check_not_remote()?;
    crate::Question::new("", request.text.as_str()).check().map_err(failure)?;
    let config = client.hub.setup().config().await.map_err(failure)?;
    let question = client.hub.resolve(request).await.map_err(failure)?;
    if let Some(source) = &question.source {
        let spec =
            config.spec(source, question.model.clone(), Access::ReadOnly).map_err(failure)?;
        client.check_trust(&spec.cwd).await?;
    }
    Ok(question)
}

pub(super) async fn attach(client: &Connection, target: Target, peer: &Peer) -> Outcome<Handled> {
    let (chats, session) = (client.hub.chats(), target.session_id);
    let summary = chats.summary(&session).await.map_err(failure)?;
    let last_seq = chats.last_seq(&session).await.map_err(failure)?;
    let page = chats.page(&session, target.after_seq.unwrap_or(0)).await;
    let mut events = page.map_err(failure)?.events;
    // Anything newer comes as an update.
    events.retain(|recorded| recorded.seq <= last_seq);
    for recorded in &events {
        client.relay.pass_on_permission(recorded, peer);
    }
    let has_more = events.last().is_some_and(|recorded| recorded.seq < last_seq);
    let events: Vec<_> = events.iter().map(wire::event).collect();
    let result =
        json!({"session": summary, "events": events, "hasMore": has_more, "lastSeq": last_seq});
    Ok(Handled { result, follow: Some(Follow { session, after_seq: last_seq, advertise: false }) })
}

pub(super) fn detach(client: &Connection, target: &Target) -> Handled {
    client.relay.mute(&target.session_id);
    json!({}).into()
}

pub(super) async fn info(client: &Connection, target: &Target) -> Outcome<Handled> {
    Ok(json!(client.hub.chats().summary(&target.session_id).await.map_err(failure)?).into())
}

pub(super) async fn kill(client: &Connection, target: &Target) -> Outcome<Handled> {
    client
        .hub
        .chats()
        .kill(&target.session_id, target.purge == Some(true))
        .await
        .map_err(failure)?;
    Ok(json!({}).into())
}

pub(super) async fn trust(client: &Connection, Folder { cwd }: &Folder) -> Outcome<Handled> {
    let level = match client.hub.trust().get(cwd).await.map_err(failure)? {
        Some(true) => Level::Trusted,
        Some(false) => Level::Untrusted,
        None => Level::Unknown,
    };
    Ok(json!({"cwd": cwd, "level": level}).into())
}

pub(super) async fn set_trust(
    client: &Connection,
    Verdict { cwd, level }: &Verdict,
) -> Outcome<Handled> {
    client.check_not_remote()?;
    if !cwd.is_absolute() || (*level == Level::Trusted && !cwd.is_dir()) {
        let message =
            format!("{} is not a folder. Give the whole path of one that exists.", cwd.display());
        return Err(failure(Error::new(crate::ErrorKind::FolderMissing, message)));
    }
    let trusted = (*level != Level::Unknown).then_some(*level == Level::Trusted);
    client.hub.trust().set(cwd, trusted).await.map_err(failure)?;
    Ok(json!({"cwd": cwd, "level": level}).into())
}
