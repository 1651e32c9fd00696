//! One turn of a chat: its events, its permission requests, and the user's Stop.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::catch_up;
use super::chat_agent::{ChatAgent, Holding};
use super::handle::{Decision, Opening, QueuedTurn};
use super::started::StartedAgent;
use crate::agent::driver::{Failure, Permission, Signal};
use crate::agent::{Spec, Stage};
use crate::event::new_id;
use crate::host::config::Policy;
use crate::host::events::ChatEvent;
use crate::host::store::UserMessage;
use crate::{AgentEvent, Error, ErrorKind, Result, Started, conversation, lock};

/// How long an agent has to end a turn by itself when it is asked to.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct RunningTurn<'a> {
    agent: &'a mut ChatAgent,
    turn: &'a QueuedTurn,
    /// `None` if the agent began the turn.
    message: Option<&'a UserMessage>,
    policy: Policy,
    /// Where to send the answer to each permission request that a client has been asked.
    asking: HashMap<String, Value>,
    /// When the agent is killed, once it has been asked to stop.
    deadline: Option<Instant>,
    /// The agent is finishing a turn of its own first, which is no part of the reply.
    is_overtaken: bool,
}

impl<'a> RunningTurn<'a> {
    pub fn new(
        agent: &'a mut ChatAgent,
        turn: &'a QueuedTurn,
        message: Option<&'a UserMessage>,
        policy: Policy,
    ) -> Self {
        let asking = HashMap::new();
        Self { agent, turn, message, policy, asking, deadline: None, is_overtaken: false }
    }

    /// Waits for the agent, and meanwhile passes on what the user does.
    async fn listen(&mut self) -> Result<Signal> {
        loop {
            let Some(StartedAgent { agent, .. }) = &mut self.agent.started else {
                return Err(Error::cancelled());
            };
            let deadline = self.deadline.unwrap_or_else(Instant::now);
            tokio::select! {
                biased;
                () = self.turn.kill.cancelled() => return Err(Error::cancelled()),
                () = tokio::time::sleep_until(deadline), if self.deadline.is_some() => {
                    self.turn.kill.cancel();
                }
                () = self.turn.stop.cancelled(), if self.deadline.is_none() => {
                    self.deadline = Some(Instant::now() + STOP_PATIENCE);
                    agent.interrupt();
                    self.asking.drain().for_each(|(_, reply_to)| agent.permit(&reply_to, false));
                    lock(&self.agent.chat.live).asking.clear();
                }
                Some(decision) = self.agent.decisions.recv() => self.settle(decision).await?,
                signal = agent.next() => return Ok(signal),
            }
        }
    }

    async fn ask(&mut self, call: Permission, reply_to: Value) -> Result<()> {
        let decided = match self.policy.decide(call.kind, self.agent.chat.side.is_some()) {
            _ if self.deadline.is_some() => Some(false),
            // No policy can answer a question in the user's place.
            Some(true) if !call.preview.questions.is_empty() => None,
            decided => decided,
        };
        if let Some(allowed) = decided {
            self.agent.cli()?.permit(&reply_to, allowed);
            return if allowed {
                Ok(())
            } else {
                self.agent.record(ChatEvent::ToolBlocked(call)).await
            };
        }
        let request_id = new_id();
        self.asking.insert(request_id.clone(), reply_to);
        lock(&self.agent.chat.live).asking.push(request_id.clone());
        self.agent.record(ChatEvent::PermissionRequest { request_id, call }).await
    }

    async fn settle(&mut self, Decision { request_id, allowed, answers }: Decision) -> Result<()> {
        let Some(reply_to) = self.asking.remove(&request_id) else { return Ok(()) };
        lock(&self.agent.chat.live).asking.retain(|waiting| *waiting != request_id);
        if allowed && !answers.is_empty() {
            self.agent.cli()?.answer(&reply_to, &answers);
        } else {
            self.agent.cli()?.permit(&reply_to, allowed);
        }
        self.agent.record(ChatEvent::PermissionDecision { request_id, allowed, answers }).await
    }
}

impl Stage for RunningTurn<'_> {
    async fn connect(&mut self, spec: &Spec) -> Result<(), Failure> {
        let (agent, stop) = (&mut *self.agent, &self.turn.stop);
        let Some(message) = self.message else { return Ok(()) };
        if stop.is_cancelled() {
            return Err(Error::cancelled().into());
        }
        if agent.started.as_ref().is_none_or(|started| !started.spec.starts_like(spec)) {
            agent.disconnect().await;
            agent.started = Some(StartedAgent::start(&agent.host, &agent.block, spec, stop).await?);
        }
        let title = conversation::title(&message.text);
        let ready = agent.started.as_ref().map(|started| started.ready.clone()).unwrap_or_default();
        let described = agent.host.blocks.update(&agent.block, move |block| {
            block.state.title.get_or_insert(title);
            block.state.report(ready);
        });
        described.await?;
        // Some CLIs name their session in the handshake, and their log must be known as the pane's.
        if agent.cli()?.session.is_some() {
            agent.save_session(None).await?;
        }
        Ok(())
    }

    async fn prompt(&mut self, spec: &Spec) -> Result<()> {
        let Some(message) = self.message else { return Ok(()) };
        let context = catch_up::before(self.agent, &message.text, spec).await?;
        self.agent.cli()?.prompt(&(context + &message.attached), &message.text);
        if let Holding::Side { briefing, opening: Opening::ForOneAnswer, .. } = &self.agent.holding
        {
            let model = self.agent.started.as_ref().and_then(|it| it.ready.model.clone());
            self.show(AgentEvent::Started(Started { model, ..briefing.started(spec) })).await?;
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Signal> {
        loop {
            match self.listen().await? {
                Signal::Permission { request, reply_to } => self.ask(request, reply_to).await?,
                Signal::Session(_) => self.agent.save_session(None).await?,
                Signal::Unasked => {
                    self.is_overtaken = true;
                    self.agent.record(ChatEvent::AgentTurn).await?;
                }
                Signal::Asked => {
                    self.is_overtaken = false;
                    self.agent.record(ChatEvent::ReplyStart).await?;
                }
                Signal::Event(event) if self.is_overtaken => self.show(event).await?,
                end @ (Signal::Finished { .. } | Signal::Failed(_)) if self.deadline.is_some() => {
                    if matches!(end, Signal::Failed(it) if it.error.kind == ErrorKind::Crashed) {
                        self.turn.kill.cancel();
                    }
                    self.agent.save_session(None).await?;
                    return Err(Error::cancelled());
                }
                Signal::Finished { checkpoint } => {
                    self.agent.save_session(checkpoint.clone()).await?;
                    return Ok(Signal::Finished { checkpoint });
                }
                signal => return Ok(signal),
            }
        }
    }

    async fn show(&mut self, event: AgentEvent) -> Result<()> {
        self.agent.record(ChatEvent::Agent(event)).await
    }

    async fn dismiss(&mut self, failure: &Failure) {
        // An agent that stopped when asked is still sound.
        let is_sound = failure.error.kind == ErrorKind::Cancelled && self.agent.started.is_some();
        if !is_sound || self.turn.kill.is_cancelled() {
            self.agent.disconnect().await;
        }
    }
}
