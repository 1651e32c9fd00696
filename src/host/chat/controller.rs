//! The task that runs a chat's turns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::link::Link;
use super::side::Briefing;
use super::{Chat, ChatEvent, Prompt};
use crate::agent::driver::{Failure, Permission, Signal};
use crate::agent::{Agent, amend};
use crate::agent::{Resume, Spec};
use crate::context::{self, Selector};
use crate::error::blocking;
use crate::event::{new_id, now_ms};
use crate::host::Bundled;
use crate::host::owner::Lease;
use crate::side::session::Policy;
use crate::{AgentEvent, Error, ErrorKind, Question, Result, lock, transcript};

/// After this long, a pane's CLI is ended until its next message, and a side session is removed.
const MAX_IDLE: Duration = Duration::from_mins(30);
/// How long an agent has to end a turn by itself when it is asked to.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub(super) enum Purpose {
    Pane { _lease: Lease },
    Side(Box<Briefing>),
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

/// The text of a turn's reply.
#[derive(Default)]
struct Reply {
    text: String,
    /// A retry voids only the text since the last tool call.
    settled: usize,
}

impl Controller {
    pub fn new(host: &Arc<Bundled>, block: &str, purpose: Purpose) -> Self {
        let (decide, decisions) = mpsc::unbounded_channel();
        let chat = Arc::new(Chat {
            live: Mutex::default(),
            queued: Notify::new(),
            decisions: decide,
            closing: host.stopping.child_token(),
            closed: CancellationToken::new(),
            is_side: matches!(purpose, Purpose::Side(_)),
        });
        let (host, block) = (Arc::clone(host), block.into());
        Self { host, block, chat, purpose, link: None, decisions, asking: HashMap::new() }
    }

    /// Runs a new block, whose agent has been started already.
    pub fn start_with(mut self, link: Link) {
        self.link = Some(link);
        lock(&self.host.chats).insert(self.block.clone(), Arc::clone(&self.chat));
        self.host.tasks.clone().spawn(self.run());
    }

    pub async fn run(mut self) {
        let _closed = self.chat.closed.clone().drop_guard();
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
            && let Err(error) = self.host.purge(&self.block).await
        {
            tracing::warn!(block = self.block, %error, "could not remove a side session");
        }
        let mut chats = lock(&self.host.chats);
        chats.remove(&self.block);
        // Under the lock, so that the next controller finds the lease free.
        drop(self.purpose);
    }

    async fn load(&mut self) {
        let transcript = self.host.stored_transcript(&self.block).await.unwrap_or_default();
        let was_cut_off = transcript.in_progress;
        lock(&self.chat.live).transcript = Some(transcript);
        if was_cut_off {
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
            self.host.announce(&self.block, ChatEvent::Agent(AgentEvent::Error(error)));
        }
    }

    async fn converse(&mut self, prompt: &Prompt) -> Result<String> {
        let (message_id, text) = (prompt.id.clone(), prompt.text.to_string());
        self.record(ChatEvent::UserMessage { message_id, text }).await?;
        loop {
            if prompt.stop.is_cancelled() {
                return Err(Error::cancelled());
            }
            let policy = self.connect(prompt).await?;
            let context = self.hidden_context(prompt).await?;
            self.agent()?.prompt(&context, &prompt.text);
            let mut reply = Reply::default();
            let Err(failure) = self.follow(prompt, policy, &mut reply).await else {
                return Ok(reply.text);
            };
            // An agent that stopped when asked is still sound.
            if failure.error.kind != ErrorKind::Cancelled || prompt.kill.is_cancelled() {
                self.disconnect().await;
            }
            let Purpose::Side(briefing) = &mut self.purpose else { return Err(failure.error) };
            if !reply.text.is_empty() || !amend(&mut briefing.spec, &failure) {
                return Err(failure.error);
            }
        }
    }

    /// Makes sure that the agent is running as the block now says, and returns the policy.
    async fn connect(&mut self, prompt: &Prompt) -> Result<Policy> {
        let (spec, policy) = match &self.purpose {
            Purpose::Side(briefing) => (briefing.spec.clone(), briefing.policy),
            Purpose::Pane { .. } => self.pane_spec().await?,
        };
        if self.link.as_ref().is_none_or(|link| !link.spec.starts_like(&spec)) {
            self.disconnect().await;
            self.link = Some(Link::open(&self.host, &self.block, spec, &prompt.stop).await?);
        }
        let title = transcript::title(&prompt.text);
        let ready = self.link.as_ref().map(|link| link.ready.clone()).unwrap_or_default();
        let described = self.host.store.update(&self.block, move |block| {
            block.state.title.get_or_insert(title);
            block.state.report(ready);
        });
        described.await.map(|()| policy)
    }

    async fn pane_spec(&mut self) -> Result<(Spec, Policy)> {
        let (block, config) = (self.host.store.block(&self.block).await?, self.host.config()?);
        let mut spec = config.main_spec(&block.meta, &block.state, self.host.env.clone())?;
        spec.resume = block.state.session.map_or(Resume::Fresh, Resume::Session);
        Ok((spec, block.state.policy.unwrap_or(config.permission_policy)))
    }

    /// What a newly started agent does not know yet of the conversation.
    async fn hidden_context(&mut self, prompt: &Prompt) -> Result<String> {
        let unbriefed = self.link.as_mut().and_then(|link| {
            (!std::mem::replace(&mut link.is_briefed, true))
                .then(|| link.spec.resume == Resume::Fresh)
        });
        let earlier = || {
            let mut earlier = self.chat.transcript().unwrap_or_default();
            earlier.entries.pop();
            earlier.in_progress = false;
            earlier
        };
        match (&self.purpose, unbriefed) {
            (Purpose::Side(briefing), Some(is_fresh)) => Ok(briefing.context(is_fresh, &earlier())),
            (Purpose::Side(_), None) => Ok(context::prompt("", "")),
            (Purpose::Pane { .. }, Some(true)) => {
                let (earlier, selector) =
                    (earlier(), Selector::new(&prompt.text, Question::DEFAULT_BUDGET));
                blocking(move || Ok(context::reference(&selector.select(&earlier).text, &[]))).await
            }
            (Purpose::Pane { .. }, _) => Ok(String::new()),
        }
    }

    async fn follow(
        &mut self,
        prompt: &Prompt,
        policy: Policy,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let mut patience = std::pin::pin!(async {
            prompt.stop.cancelled().await;
            tokio::time::sleep(STOP_PATIENCE).await;
            prompt.kill.cancel();
            std::future::pending::<()>().await;
        });
        let mut interrupted = false;
        loop {
            let Some(Link { agent, .. }) = &mut self.link else {
                return Err(Error::cancelled().into());
            };
            let signal = tokio::select! {
                biased;
                () = &mut patience => continue,
                () = prompt.kill.cancelled() => return Err(Error::cancelled().into()),
                () = prompt.stop.cancelled(), if !interrupted => {
                    interrupted = true;
                    agent.interrupt();
                    self.asking.drain().for_each(|(_, reply_to)| agent.permit(&reply_to, false));
                    continue;
                }
                Some((request, allowed)) = self.decisions.recv() => {
                    self.settle(request, allowed).await?;
                    continue;
                }
                signal = agent.next() => signal,
            };
            match signal {
                Signal::Event(event) => {
                    reply.add(&event);
                    self.record(ChatEvent::Agent(event)).await?;
                }
                Signal::Permission { request, reply_to } => {
                    self.ask(request, reply_to, policy).await?;
                }
                Signal::Finished { .. } | Signal::Failed(_) if interrupted => {
                    self.save_session(None).await?;
                    return Err(Error::cancelled().into());
                }
                Signal::Finished { checkpoint } => {
                    return Ok(self.save_session(checkpoint).await?);
                }
                Signal::Failed(failure) => return Err(failure),
                Signal::Session(_) => self.save_session(None).await?,
                Signal::Ready(_) | Signal::Retrying(_) => {}
            }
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
        let saved = self.host.store.update(&self.block, move |block| {
            let earlier = block.state.checkpoint.take().filter(|_| block.state.session == session);
            block.state.checkpoint = checkpoint.or(earlier);
            block.state.session = session;
        });
        saved.await
    }

    async fn record(&mut self, event: ChatEvent) -> Result<()> {
        event.apply_to(lock(&self.chat.live).transcript.get_or_insert_default());
        self.host.record(&self.block, event).await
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

impl Reply {
    fn add(&mut self, event: &AgentEvent) {
        match event {
            AgentEvent::AssistantText { delta } => {
                if self.settled > 0 && self.settled == self.text.len() {
                    self.text.push_str("\n\n");
                }
                self.text.push_str(delta);
            }
            AgentEvent::ToolUse { .. } => self.settled = self.text.len(),
            AgentEvent::Status { .. } => self.text.truncate(self.settled),
            _ => {}
        }
    }
}
