//! Going on from a conversation and its side exchanges, in a full session of its own.

use std::sync::Arc;

use super::events::ChatEvent;
use super::question::{Bounds, Plan};
use super::services::Services;
use super::store::{ChatState, Kind};
use crate::agent::Spec;
use crate::agent::ceiling::Ceiling;
use crate::agent::fork::{Fork, Forked, Forker, Message, Parent};
use crate::clock::now_ms;
use crate::context::{Digest, Exchange};
use crate::conversation::{Conversation, Record, Slice, title};
use crate::error::blocking;
use crate::event::new_id;
use crate::provider::known;
use crate::side::resolved::Resolved;
use crate::{AgentEvent, Error, ErrorKind, Meta, Result, provider};

/// The most that goes along as reference. It stays in the new session for every turn.
const REFERENCE_BYTES: usize = 128 << 10;
/// How much of the end of its parent a new pane shows.
const SHOWN_BYTES: usize = 4 << 20;

const ASIDE: &str = "I asked on the side: ";
const UNFINISHED: &str = "This session is a fork. The other agent goes on with its turn in this \
    same folder, so leave that work to it unless I say otherwise. Its turn so far:";
const BRIEFING: &str = "I bring a conversation over from another session, whose agent may still \
    be at work in this same folder. Wait for my word before you go on with it. It went like this:";

/// What is forked, and onto which CLI.
pub(super) struct ForkSource {
    spec: Spec,
    meta: Meta,
    record: Arc<dyn Record>,
    /// The CLI's own session, if the fork is on the same CLI.
    log: Option<Conversation>,
    earlier: Vec<Exchange>,
    bounds: Bounds,
}

/// A session that waits for the user to open it.
pub(crate) struct NewSession {
    pub spec: Spec,
    pub forked: Forked,
    /// What the user has to know.
    pub notice: String,
}

impl ForkSource {
    pub async fn of(plan: Plan) -> Result<Self> {
        let Plan {
            question: Resolved { material, spec, .. }, meta, terminal, chat, bounds, ..
        } = plan;
        let bounds =
            bounds.ok_or_else(|| Error::internal("a fork that was resolved as a question"))?;
        blocking(move || {
            spec.program()?;
            let finder = provider::known::finder(&spec.env);
            let log = terminal.or_else(|| finder.with_id(&chat?.state.session?).ok());
            let record: Arc<dyn Record> = match log.clone() {
                Some(log) => Arc::new(finder.record(log)?),
                None => material.record,
            };
            Ok(Self { spec, meta, record, log, earlier: material.query.earlier, bounds })
        })
        .await
    }

    /// Makes the session for a terminal. Blocks.
    pub fn fork(&self) -> Result<NewSession> {
        let NewSession { spec, forked, notice } = self.make(&self.bounds.ceiling)?;
        let notice = self.bounds.ceiling.notice(forked.limit.as_ref()) + &notice;
        Ok(NewSession { spec, forked, notice })
    }

    /// If the CLI cannot copy its own session, the conversation goes as reference. Blocks.
    fn make(&self, ceiling: &Ceiling) -> Result<NewSession> {
        let asked: Vec<_> = self.earlier.iter().map(|it| it.question.as_str()).collect();
        let digest = Digest::of(&*self.record, &asked.join("\n"), REFERENCE_BYTES)?;
        let make = |parent, skipped, preface| {
            let reference = digest.select(skipped, REFERENCE_BYTES).wrapped();
            let messages = self.messages(preface, &reference);
            self.forker().fork(&self.spec, &Fork { parent, messages, ceiling: ceiling.clone() })
        };
        let copied =
            self.log.clone().zip(digest.overview.checkpoint.clone()).and_then(|(log, end)| {
                let parent = Parent { session: log.id, path: log.path, checkpoint: end.id };
                let made = make(Some(parent), end.entries, UNFINISHED);
                made.inspect_err(|error| tracing::debug!(%error, "no copy of the session")).ok()
            });
        let notice = self.notice(copied.is_some());
        let forked = copied.map_or_else(|| make(None, 0, BRIEFING), Ok)?;
        Ok(NewSession { spec: self.spec.clone(), forked, notice })
    }

    fn forker(&self) -> &'static dyn Forker {
        known::forker(self.spec.runner.facts().name)
    }

    fn messages(&self, preface: &str, reference: &str) -> Vec<Message> {
        let mut opening =
            if reference.is_empty() { String::new() } else { format!("{preface}\n\n{reference}") };
        let mut messages = Vec::new();
        for Exchange { question, answer } in &self.earlier {
            let text = format!("{}{ASIDE}{question}", std::mem::take(&mut opening));
            messages.push(Message { is_users: true, text });
            messages.push(Message { is_users: false, text: answer.clone() });
        }
        messages.extend((!opening.is_empty()).then_some(Message { is_users: true, text: opening }));
        messages
    }

    fn notice(&self, is_copy: bool) -> String {
        let exchanges = match self.earlier.len() {
            0 => String::new(),
            1 => " and one side exchange".into(),
            count => format!(" and {count} side exchanges"),
        };
        format!(
            "This new {} session has {}{exchanges}. Both it and the original now work in the same folder, {}.",
            self.spec.family,
            if is_copy { "the conversation" } else { "a briefing on the conversation" },
            self.spec.cwd.display(),
        )
    }

    /// Makes a pane of the fork, and returns its id.
    pub async fn into_pane(self, host: &Arc<Services>) -> Result<String> {
        let mut meta = self.meta.clone();
        let is_configured = self.spec.runner.facts().is_configured();
        if !is_configured && !self.spec.runner.facts().is_harness() {
            let session = self.log.map(|log| format!(" -s {}", log.id)).unwrap_or_default();
            let message = format!(
                "{} cannot be the agent of a pane. Run `btw fork{session}` in a terminal.",
                self.spec.family
            );
            return Err(Error::new(ErrorKind::UnsupportedProvider, message));
        }
        // The parent's arguments may say where requests go, so they stay, and the mode overrules them.
        let (state, limit) = self.bounds.pane.clone();
        let (forker, spec) = (self.forker(), self.spec.clone());
        let (session, name, events) = blocking(move || {
            let (name, mut events) = self.transcript()?;
            let ceiling = self.bounds.ceiling.in_general();
            // A configured agent starts afresh, and is then given the pane's transcript.
            let session = (!is_configured).then(|| self.make(&ceiling)).transpose()?;
            let notice =
                session.as_ref().map_or_else(|| self.notice(false), |it| it.notice.clone());
            let message = ceiling.notice(limit.as_ref()) + &notice;
            events.extend([ChatEvent::Agent(AgentEvent::status(message)), end()]);
            Ok((session.map(|it| it.forked), name, events))
        })
        .await?;
        if let Some(forked) = session.as_ref().filter(|_| meta.args().is_empty()) {
            meta = meta.with("cmd:args", forked.routing.clone());
        }
        let id = new_id();
        let own = session.as_ref().map(|it| it.session.clone());
        let stored = async {
            let state = ChatState { title: Some(name), ..state };
            host.blocks.insert(Kind::Pane, &id, meta, state).await?;
            for event in events {
                host.journal.record(&id, event).await?;
            }
            host.blocks.update(&id, |pane| pane.state.session = own).await
        };
        let Err(error) = stored.await else { return Ok(id) };
        let _ = host.blocks.delete(&id).await;
        blocking(move || Ok(session.inspect(|it| forker.discard(&spec, it)))).await?;
        Err(error)
    }

    /// The title of a pane that is this fork, and what it shows before its first turn. Blocks.
    fn transcript(&self) -> Result<(String, Vec<ChatEvent>)> {
        let slice = Slice::of(&*self.record, |_| true, SHOWN_BYTES)?;
        let first = slice.in_order().find(|entry| entry.kind.is_users()).map(|it| &it.text);
        let subject = self.earlier.first().map(|it| &it.question).or(first);
        let name = title(&format!("Fork: {}", subject.map_or("", String::as_str)));
        let mut events: Vec<_> =
            slice.in_order().flat_map(ChatEvent::of_entry).chain([end()]).collect();
        for Exchange { question, answer } in self.earlier.clone() {
            let asked = ChatEvent::UserMessage {
                message_id: String::new(),
                text: format!("{ASIDE}{question}"),
            };
            events.extend([
                asked,
                ChatEvent::Agent(AgentEvent::AssistantText { delta: answer }),
                end(),
            ]);
        }
        Ok((name, events))
    }
}

fn end() -> ChatEvent {
    ChatEvent::Agent(AgentEvent::done("", now_ms(), String::new(), &[].into()))
}
