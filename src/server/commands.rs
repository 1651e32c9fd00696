//! The commands of the pane WebSocket. `docs/protocols.md` describes each.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::terminal::{Part, Terminals};
use super::{machine, markdown, terminal};
use crate::agent::driver::Answers;
use crate::context::{Attachment, Exchange};
use crate::conversation::ConversationId;
use crate::error::blocking;
use crate::event::new_id;
use crate::host::Btw;
use crate::host::chat::Decision;
use crate::host::events::Subscriber;
use crate::host::events::{Event, Interest, block_scope};
use crate::host::question::{About, Keep, Request};
use crate::host::store::history::Filter;
use crate::host::store::thread::Earlier;
use crate::host::store::{ChatState, UserMessage};
use crate::side::query::Query;
use crate::{Error, ErrorKind, Meta, Result, Transcript};

const MAX_SUBSCRIPTIONS: usize = 64;
const MAX_SCOPES: usize = 4096;
const MAX_NAME_BYTES: usize = 256;
const MAX_LISTED_EXCHANGES: usize = 50;

#[derive(Deserialize)]
#[serde(tag = "command", content = "data", rename_all = "lowercase")]
enum Command {
    AskSideQuestion(Asking),
    WarmSideQuestion(Asking),
    ForkPane(Asking),
    CancelSideQuestion { request_id: String },
    SideQuestionRunning { request_id: String },
    SideHistory { block_id: ConversationId },
    SideThread { block_id: ConversationId },
    EventSub { event: String, scopes: Option<Vec<String>>, allscopes: Option<bool> },
    EventUnsub(String),
    EventReadHistory { event: String, scope: String, maxitems: usize },
    CreateSubBlock { blockdef: BlockDefinition },
    DeleteSubBlock { blockid: String },
    GetMeta { oref: String },
    SetMeta { oref: String, meta: Meta },
    AgentInput { blockid: String, message: String, message_id: Option<String> },
    AgentStop { blockid: String, force: Option<bool>, turn_id: Option<String> },
    AgentWithdraw { blockid: String, message_id: String },
    AgentRelease { blockid: String, message_id: String },
    AgentPermission { blockid: String, request_id: String, allow: bool, answers: Option<Answers> },
    AgentEvents(WantedEvents),
    FindFolder { path: String },
    RenderMarkdown { text: String },
}

#[derive(Deserialize)]
struct Asking {
    block_id: String,
    #[serde(default)]
    question: String,
    context_snapshot: Option<String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
    model: Option<String>,
    effort: Option<crate::Effort>,
    budget: Option<usize>,
    timeout_ms: Option<u64>,
    earlier: Option<Vec<Exchange>>,
    after: Option<String>,
    again: Option<String>,
    #[serde(default)]
    follow_up: bool,
    #[serde(default)]
    history: bool,
}

#[derive(Deserialize)]
struct WantedEvents {
    blockid: String,
    after_seq: Option<u64>,
    #[serde(flatten)]
    part: Part,
}

#[derive(Deserialize)]
struct BlockDefinition {
    meta: Option<Meta>,
}

impl From<Asking> for Request {
    fn from(asking: Asking) -> Self {
        // AgentMux's client sends an empty snapshot when it has none.
        let snapshot = asking.context_snapshot.filter(|snapshot| !snapshot.is_empty());
        let thread = Earlier::linked(asking.after, asking.again)
            .or(asking.follow_up.then_some(Earlier::All));
        let query = Query {
            text: asking.question,
            attachments: asking.attachments,
            earlier: asking.earlier.filter(|_| thread.is_none()).unwrap_or_default(),
            model: asking.model,
            effort: asking.effort,
            budget: asking.budget,
            timeout: asking.timeout_ms.map(Duration::from_millis),
        };
        Self {
            thread: thread.unwrap_or_default(),
            keep: if asking.history { Keep::InHistory } else { Keep::Nowhere },
            context: snapshot.map(|text| Arc::new(Transcript::from(text)) as _),
            ..Self::new(About::Id(asking.block_id.into()), query)
        }
    }
}

pub(super) enum Outcome {
    Done(Value),
    /// The reply is the id, and the question is to be asked once that is on its way.
    Ask {
        id: String,
        request: Box<Request>,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Commands<'a> {
    pub btw: &'a Btw,
    pub subscriber: &'a Subscriber,
    pub terminals: &'a Terminals,
}

impl Commands<'_> {
    pub async fn run(self, name: &str, data: Value) -> Result<Outcome> {
        let chats = self.btw.chats();
        // These take no data, whatever a client sends.
        Ok(Outcome::Done(match name {
            "routeannounce" | "routeunannounce" => Value::Null,
            "eventunsuball" => json!(self.subscriber.unsubscribe(None)),
            "listpanes" => json!(chats.panes().await?),
            "listsidesessions" => json!(chats.sides().await?),
            "listsessions" => self.terminals.list(self.btw, data["limit"].as_u64()).await?,
            "serverinfo" => machine::server_info(self.btw).await?,
            _ => {
                let mut message = json!({"command": name});
                message["data"] = data;
                let command = serde_json::from_value(message);
                return self
                    .run_with_data(command.map_err(|cause| {
                        refused(format!("cannot run {name:.64?}: {:.400}", cause.to_string()))
                    })?)
                    .await;
            }
        }))
    }

    async fn run_with_data(self, command: Command) -> Result<Outcome> {
        let chats = self.btw.chats();
        Ok(Outcome::Done(match command {
            Command::AskSideQuestion(asking) => {
                check_name(&asking.block_id)?;
                return Ok(Outcome::Ask { id: new_id(), request: Box::new(asking.into()) });
            }
            Command::WarmSideQuestion(asking) => json!(self.btw.warm(asking.into()).await),
            Command::ForkPane(asking) => {
                json!({"sessionId": self.btw.fork_pane(asking.into()).await?})
            }
            Command::CancelSideQuestion { request_id } => {
                json!({"cancelled": self.btw.cancel(&request_id)})
            }
            Command::SideQuestionRunning { request_id } => self.btw.is_running(&request_id).into(),
            Command::SideHistory { block_id } => {
                let filter = Filter { conversation: Some(block_id), ..Filter::default() };
                json!(self.btw.history().find(filter, MAX_LISTED_EXCHANGES).await?)
            }
            Command::SideThread { block_id } => json!(self.btw.history().thread(&block_id).await?),
            Command::EventSub { event, scopes, allscopes } => {
                json!(self.subscribe(
                    &event,
                    scopes.unwrap_or_default(),
                    allscopes == Some(true)
                )?)
            }
            Command::EventUnsub(event) => json!(self.subscriber.unsubscribe(Some(&event))),
            Command::EventReadHistory { event, scope, maxitems } => self
                .btw
                .broker()
                .history(&event, &scope, maxitems)
                .iter()
                .map(|it| to_wire(it))
                .collect(),
            Command::CreateSubBlock { blockdef } => block_scope(
                &chats.create_pane(blockdef.meta.unwrap_or_default(), ChatState::default()).await?,
            )
            .into(),
            Command::DeleteSubBlock { blockid } => {
                json!(chats.kill(block_id(&blockid), true).await?)
            }
            Command::GetMeta { oref } => json!(chats.block(block_id(&oref)).await?.meta),
            Command::SetMeta { oref, meta } => {
                json!(
                    chats
                        .change(block_id(&oref), |block| block.meta =
                            std::mem::take(&mut block.meta).merged(meta))
                        .await?
                )
            }
            Command::AgentInput { blockid, message, message_id } => {
                let mut message = UserMessage::new(message);
                message.id = message_id.filter(|id| !id.is_empty()).unwrap_or(message.id);
                json!(self.btw.send(block_id(&blockid), message).await?)
            }
            Command::AgentWithdraw { blockid, message_id } => {
                json!({"text": chats.withdraw(block_id(&blockid), &message_id).await?})
            }
            Command::AgentRelease { blockid, message_id } => {
                json!(chats.release(block_id(&blockid), &message_id).await?)
            }
            Command::AgentStop { blockid, force, turn_id } => {
                json!(
                    chats.stop(block_id(&blockid), turn_id.as_deref(), force == Some(true)).await?
                )
            }
            Command::AgentPermission { blockid, request_id, allow, answers } => {
                let decision =
                    Decision { request_id, allowed: allow, answers: answers.unwrap_or_default() };
                json!(chats.decide(block_id(&blockid), decision)?)
            }
            Command::FindFolder { path } => machine::find_folder(self.btw, path).await?.into(),
            Command::AgentEvents(wanted) => self.events(wanted).await?,
            Command::RenderMarkdown { text } => {
                markdown::check_size(&text)?;
                blocking(move || Ok(markdown::to_html(&text))).await?.into()
            }
        }))
    }

    fn subscribe(self, event: &str, scopes: Vec<String>, to_all: bool) -> Result<()> {
        scopes.iter().map(String::as_str).chain([event]).try_for_each(check_name)?;
        let others = self.subscriber.subscriptions().iter().filter(|held| *held != event).count();
        if others >= MAX_SUBSCRIPTIONS || scopes.len() > MAX_SCOPES {
            let limit = format!("{MAX_SUBSCRIPTIONS} events, with {MAX_SCOPES} scopes each");
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("too many subscriptions: the limit is {limit}. Drop some."),
            ));
        }
        self.subscriber
            .subscribe(event, if to_all { Interest::AllScopes } else { Interest::Scopes(scopes) });
        Ok(())
    }

    async fn events(self, wanted: WantedEvents) -> Result<Value> {
        let WantedEvents { blockid, after_seq, part } = wanted;
        let (chats, block) = (self.btw.chats(), block_id(&blockid));
        if let Some(session) = self.terminals.find(self.btw, &block.to_owned().into()).await? {
            return terminal::events(self.btw, session, part).await;
        }
        let (session, queue) = (chats.summary(block).await?, chats.waiting(block).await?);
        let page = chats.page(block, after_seq.unwrap_or(0)).await?;
        Ok(
            json!({"session": session, "queue": queue, "hasMore": page.has_more, "events": page.events}),
        )
    }
}

/// A block's id, given bare or as an object reference.
fn block_id(reference: &str) -> &str {
    reference.strip_prefix("block:").unwrap_or(reference)
}

fn check_name(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(refused(format!(
            "an id, event or scope is over the limit of {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(())
}

fn refused(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BadRequest, format!("{why}. See docs/protocols.md."))
}

pub(super) fn to_wire(event: &Event) -> Value {
    let data = match event {
        Event::Chunk(chunk) => json!(chunk),
        Event::Chat(recorded) => json!(recorded),
        Event::Output { block, bytes } => {
            json!({"zoneid": block, "filename": "output", "fileop": "append", "data64": BASE64_STANDARD.encode(bytes)})
        }
        Event::Lost(count) => {
            return json!({"event": event.name(), "scopes": [], "data": {"count": count}});
        }
    };
    json!({"event": event.name(), "scopes": [event.scope()], "data": data})
}
