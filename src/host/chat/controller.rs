//! The task that runs a chat's turns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Notify, OwnedSemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;

use super::handle::{Chat, Prompt};
use super::link::Link;
use crate::agent::driver::{Failure, Permission, Signal};
use crate::agent::{Agent, Resume, Spec, Stage, run_turn};
use crate::context::{self, Exchange, Selector};
use crate::error::blocking;
use crate::event::{new_id, now_ms};
use crate::host::bundled::Bundled;
use crate::host::chat_event::ChatEvent;
use crate::host::owner::Lease;
use crate::side::Briefing;
use crate::side::session::Policy;
use crate::{
    AgentEvent, Error, ErrorKind, Host, Question, Result, Role, Transcript, lock, transcript,
};

/// After this long, a pane's CLI is ended until its next message, and a side session is removed.
const MAX_IDLE: Duration = Duration::from_mins(30);
/// How long an agent has to end a turn by itself when it is asked to.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub(super) enum Purpose {
    Pane { _lease: Lease },
    Side { briefing: Box<Briefing>, _place: OwnedSemaphorePermit },
}

pub(super) struct Controller {
    host: Arc<Bundled>,
    block: String,
    pub chat: Arc<Chat>,
    purpose: Purpose,
    link: Option<Link>,
    decisions: mpsc::UnboundedReceiver<(String, bool)>,
    /// Where to send the answer to each permission request that a client has been asked.
    asking: HashMap<String, Value>,
}

/// A controller while it runs one turn.
struct Turn<'a> {
    controller: &'a mut Controller,
    prompt: &'a Prompt,
    policy: Policy,
    /// When the agent is killed, once it has been asked to stop.
    deadline: Option<tokio::time::Instant>,
}

impl Controller {
    pub fn new(
        host: &Arc<Bundled>,
        block: &str,
        purpose: Purpose,
        link: Option<Link>,
        closing: CancellationToken,
    ) -> Self {
        let (decide, decisions) = mpsc::unbounded_channel();
        let chat = Arc::new(Chat {
            live: Mutex::default(),
            queued: Notify::new(),
            decisions: decide,
            closing,
            closed: CancellationToken::new(),
            is_side: matches!(purpose, Purpose::Side { .. }),
        });
        let (host, block) = (Arc::clone(host), block.into());
        Self { host, block, chat, purpose, link, decisions, asking: HashMap::new() }
    }

    /// Runs until the chat closes, and gives back what it held.
    pub async fn run(mut self) -> Purpose {
        self.load().await;
        loop {
            // When closing, each queued message is still recorded, so that its text is not lost.
            let next = lock(&self.chat.live).prompts.front().cloned();
            match next {
                Some(prompt) => self.turn(&prompt).await,
                None if self.chat.closing.is_cancelled() => break,
                None => self.idle().await,
            }
        }
        self.disconnect().await;
        if self.chat.is_side
            && let Err(error) = purge(&self.host, &self.block).await
        {
            tracing::warn!(block = self.block, %error, "could not remove a side session");
        }
        self.purpose
    }

    async fn load(&mut self) {
        if self.host.journal.transcript(&self.block).await.is_ok_and(|it| it.in_progress) {
            let error = Error::new(ErrorKind::Crashed, "btw was killed during this turn.");
            let _ = self.record(ChatEvent::Agent(AgentEvent::Error(error))).await;
        }
    }

    async fn idle(&mut self) {
        let chat = Arc::clone(&self.chat);
        let has_ended = async {
            let Some(Link { agent, .. }) = &mut self.link else {
                return std::future::pending().await;
            };
            loop {
                match agent.next().await {
                    Signal::Failed(_) => return,
                    Signal::Permission { reply_to, .. } => agent.permit(&reply_to, false),
                    _ => {}
                }
            }
        };
        tokio::select! {
            biased;
            () = has_ended => self.disconnect().await,
            () = chat.queued.notified() => {}
            () = chat.closing.cancelled() => {}
            () = tokio::time::sleep(MAX_IDLE) => {
                self.disconnect().await;
                let live = lock(&chat.live);
                if live.prompts.is_empty() {
                    chat.closing.cancel();
                }
            }
        }
    }

    async fn turn(&mut self, prompt: &Prompt) {
        let (asked_ms, closing) = (now_ms(), self.chat.closing.clone());
        let kill_on_close = async {
            closing.cancelled().await;
            prompt.kill.cancel();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            never = kill_on_close => never,
            outcome = self.converse(prompt) => outcome,
        };
        self.asking.clear();
        {
            // Before the end is announced, so that whoever hears it finds the chat idle.
            let mut live = lock(&self.chat.live);
            live.asking.clear();
            live.prompts.pop_front();
        }
        let last = outcome
            .map_or_else(AgentEvent::Error, |text| AgentEvent::done(&prompt.text, asked_ms, text));
        if let Err(error) = self.record(ChatEvent::Agent(last)).await {
            self.host.journal.announce(&self.block, ChatEvent::Agent(AgentEvent::Error(error)));
        }
    }

    async fn converse(&mut self, prompt: &Prompt) -> Result<String> {
        let (message_id, text) = (prompt.id.clone(), prompt.text.to_string());
        self.record(ChatEvent::UserMessage { message_id, text }).await?;
        let (mut spec, policy) = match &self.purpose {
            Purpose::Side { briefing, .. } => (briefing.spec.clone(), briefing.policy),
            Purpose::Pane { .. } => self.pane_spec().await?,
        };
        let mut turn = Turn { controller: self, prompt, policy, deadline: None };
        let reply = run_turn(&mut turn, &mut spec, &prompt.stop).await;
        if let Purpose::Side { briefing, .. } = &mut self.purpose {
            briefing.spec = spec;
        }
        reply
    }

    async fn pane_spec(&mut self) -> Result<(Spec, Policy)> {
        let (block, config) =
            (self.host.blocks.get(&self.block).await?, self.host.setup.config().await?);
        let mut spec = config.main_spec(&block.meta, &block.state, self.host.setup.env.clone())?;
        spec.resume = block.state.session.map_or(Resume::Fresh, Resume::Session);
        Ok((spec, block.state.policy.unwrap_or(config.permission_policy)))
    }

    /// What a newly started agent does not know yet of the conversation.
    async fn hidden_context(&mut self, prompt: &Prompt, spec: &Spec) -> Result<String> {
        let is_new =
            self.link.as_mut().is_some_and(|link| !std::mem::replace(&mut link.is_briefed, true));
        let (journal, block) = (&self.host.journal, &self.block);
        let earlier = async {
            let mut earlier = journal.transcript(block).await?;
            let this_turn = earlier.entries.iter().rposition(|entry| entry.role == Role::User);
            earlier.entries.truncate(this_turn.unwrap_or(0));
            earlier.in_progress = false;
            Result::Ok(earlier)
        };
        match &self.purpose {
            Purpose::Side { briefing, .. } if is_new => {
                Ok(briefing.context(spec, &exchanges(&earlier.await?)))
            }
            Purpose::Side { .. } => Ok(context::prompt("", "")),
            Purpose::Pane { .. } if is_new && spec.resume == Resume::Fresh => {
                let (earlier, selector) =
                    (earlier.await?, Selector::new(&prompt.text, Question::DEFAULT_BUDGET));
                blocking(move || Ok(context::reference(&selector.select(&earlier).text, &[]))).await
            }
            Purpose::Pane { .. } => Ok(String::new()),
        }
    }

    async fn ask(&mut self, call: Permission, reply_to: Value, policy: Policy) -> Result<()> {
        if let Some(allowed) = policy.decide(&call.kind, self.chat.is_side) {
            self.agent()?.permit(&reply_to, allowed);
            return Ok(());
        }
        let request_id = new_id();
        self.asking.insert(request_id.clone(), reply_to);
        lock(&self.chat.live).asking.push(request_id.clone());
        self.record(ChatEvent::PermissionRequest { request_id, call }).await
    }

    async fn settle(&mut self, request_id: String, allowed: bool) -> Result<()> {
        let Some(reply_to) = self.asking.remove(&request_id) else { return Ok(()) };
        lock(&self.chat.live).asking.retain(|waiting| *waiting != request_id);
        self.agent()?.permit(&reply_to, allowed);
        self.record(ChatEvent::PermissionDecision { request_id, allowed }).await
    }

    /// Remembers how to resume a pane's conversation, and how far it can be forked.
    async fn save_session(&mut self, checkpoint: Option<String>) -> Result<()> {
        let session = self.agent()?.session.clone().filter(|_| !self.chat.is_side);
        let saved = self.host.blocks.update(&self.block, move |block| {
            let earlier = block.state.checkpoint.take().filter(|_| block.state.session == session);
            block.state.checkpoint = checkpoint.or(earlier);
            block.state.session = session;
        });
        saved.await
    }

    async fn record(&mut self, event: ChatEvent) -> Result<()> {
        self.host.journal.record(&self.block, event).await
    }

    async fn disconnect(&mut self) {
        self.link = None;
        Link::close(&self.host, &self.block).await;
    }

    fn agent(&mut self) -> Result<&mut Agent> {
        self.link
            .as_mut()
            .map(|link| &mut link.agent)
            .ok_or_else(|| Error::internal("a turn with no agent"))
    }
}

impl Stage for Turn<'_> {
    async fn connect(&mut self, spec: &Spec) -> Result<(), Failure> {
        let (it, stop) = (&mut *self.controller, &self.prompt.stop);
        if stop.is_cancelled() {
            return Err(Error::cancelled().into());
        }
        if it.link.as_ref().is_none_or(|link| !link.spec.starts_like(spec)) {
            it.disconnect().await;
            it.link = Some(Link::start(&it.host, &it.block, spec, stop).await?);
        }
        let title = transcript::title(&self.prompt.text);
        let ready = it.link.as_ref().map(|link| link.ready.clone()).unwrap_or_default();
        let described = it.host.blocks.update(&it.block, move |block| {
            block.state.title.get_or_insert(title);
            block.state.report(ready);
        });
        Ok(described.await?)
    }

    async fn prompt(&mut self, spec: &Spec) -> Result<()> {
        let context = self.controller.hidden_context(self.prompt, spec).await?;
        self.controller.agent()?.prompt(&context, &self.prompt.text);
        Ok(())
    }

    async fn next(&mut self) -> Result<Signal> {
        let (it, prompt) = (&mut *self.controller, self.prompt);
        let signal = loop {
            let Some(Link { agent, .. }) = &mut it.link else { return Err(Error::cancelled()) };
            let deadline = self.deadline.unwrap_or_else(tokio::time::Instant::now);
            tokio::select! {
                biased;
                () = prompt.kill.cancelled() => return Err(Error::cancelled()),
                () = tokio::time::sleep_until(deadline), if self.deadline.is_some() => {
                    prompt.kill.cancel();
                }
                () = prompt.stop.cancelled(), if self.deadline.is_none() => {
                    self.deadline = Some(tokio::time::Instant::now() + STOP_PATIENCE);
                    agent.interrupt();
                    it.asking.drain().for_each(|(_, reply_to)| agent.permit(&reply_to, false));
                }
                Some((request, allowed)) = it.decisions.recv() => it.settle(request, allowed).await?,
                signal = agent.next() => break signal,
            }
        };
        match &signal {
            Signal::Permission { request, reply_to } => {
                it.ask(request.clone(), reply_to.clone(), self.policy).await?;
            }
            Signal::Finished { .. } | Signal::Failed(_) if self.deadline.is_some() => {
                it.save_session(None).await?;
                return Err(Error::cancelled());
            }
            Signal::Finished { checkpoint } => it.save_session(checkpoint.clone()).await?,
            Signal::Session(_) => it.save_session(None).await?,
            _ => {}
        }
        Ok(signal)
    }

    async fn show(&mut self, event: AgentEvent) -> Result<()> {
        self.controller.record(ChatEvent::Agent(event)).await
    }

    async fn dismiss(&mut self, failure: &Failure) {
        let it = &mut *self.controller;
        // An agent that stopped when asked is still sound.
        let is_sound = failure.error.kind == ErrorKind::Cancelled && it.link.is_some();
        if !is_sound || self.prompt.kill.is_cancelled() {
            it.disconnect().await;
        }
    }
}

/// Deletes a chat's block so that its text lingers nowhere.
pub(super) async fn purge(host: &Arc<Bundled>, block: &str) -> Result<()> {
    host.delete_block(block).await?;
    host.journal.announce(block, ChatEvent::Closed);
    host.blocks.scrub().await
}

/// A side session's transcript as questions and answers.
fn exchanges(transcript: &Transcript) -> Vec<Exchange> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for entry in &transcript.entries {
        match (entry.role, exchanges.last_mut()) {
            (Role::User, _) => {
                exchanges.push(Exchange { question: entry.text.clone(), answer: String::new() });
            }
            (Role::Assistant, Some(exchange)) => exchange.answer.push_str(&entry.text),
            _ => {}
        }
    }
    exchanges
}
