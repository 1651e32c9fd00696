//! One turn of a chat: its events, its permission requests, and the user's Stop.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::handle::{Decision, Ticket};
use super::link::Link;
use super::recap;
use super::seat::Seat;
use crate::agent::driver::{Failure, Permission, Signal};
use crate::agent::{Spec, Stage};
use crate::event::new_id;
use crate::host::chat_event::ChatEvent;
use crate::host::store::UserMessage;
use crate::side::session::Policy;
use crate::{AgentEvent, Error, ErrorKind, Result, conversation, lock};

/// How long an agent has to end a turn by itself when it is asked to.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Turn<'a> {
    seat: &'a mut Seat,
    ticket: &'a Ticket,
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

impl<'a> Turn<'a> {
    pub fn new(
        seat: &'a mut Seat,
        ticket: &'a Ticket,
        message: Option<&'a UserMessage>,
        policy: Policy,
    ) -> Self {
        let asking = HashMap::new();
        Self { seat, ticket, message, policy, asking, deadline: None, is_overtaken: false }
    }

    /// Waits for the agent, and meanwhile passes on what the user does.
    async fn listen(&mut self) -> Result<Signal> {
        loop {
            let Some(Link { agent, .. }) = &mut self.seat.link else {
                return Err(Error::cancelled());
            };
            let deadline = self.deadline.unwrap_or_else(Instant::now);
            tokio::select! {
                biased;
                () = self.ticket.kill.cancelled() => return Err(Error::cancelled()),
                () = tokio::time::sleep_until(deadline), if self.deadline.is_some() => {
                    self.ticket.kill.cancel();
                }
                () = self.ticket.stop.cancelled(), if self.deadline.is_none() => {
                    self.deadline = Some(Instant::now() + STOP_PATIENCE);
                    agent.interrupt();
                    self.asking.drain().for_each(|(_, reply_to)| agent.permit(&reply_to, false));
                    lock(&self.seat.chat.live).asking.clear();
                }
                Some(decision) = self.seat.decisions.recv() => self.settle(decision).await?,
                signal = agent.next() => return Ok(signal),
            }
        }
    }

    async fn ask(&mut self, call: Permission, reply_to: Value) -> Result<()> {
        let decided = match self.policy.decide(&call.kind, self.seat.chat.is_side) {
            _ if self.deadline.is_some() => Some(false),
            // No policy can answer a question in the user's place.
            Some(true) if !call.preview.questions.is_empty() => None,
            decided => decided,
        };
        if let Some(allowed) = decided {
            self.seat.agent()?.permit(&reply_to, allowed);
            return if allowed {
                Ok(())
            } else {
                self.seat.record(ChatEvent::ToolBlocked(call)).await
            };
        }
        let request_id = new_id();
        self.asking.insert(request_id.clone(), reply_to);
        lock(&self.seat.chat.live).asking.push(request_id.clone());
        self.seat.record(ChatEvent::PermissionRequest { request_id, call }).await
    }

    async fn settle(&mut self, Decision { request_id, allowed, answers }: Decision) -> Result<()> {
        let Some(reply_to) = self.asking.remove(&request_id) else { return Ok(()) };
        lock(&self.seat.chat.live).asking.retain(|waiting| *waiting != request_id);
        if allowed && !answers.is_empty() {
            self.seat.agent()?.answer(&reply_to, &answers);
        } else {
            self.seat.agent()?.permit(&reply_to, allowed);
        }
        self.seat.record(ChatEvent::PermissionDecision { request_id, allowed, answers }).await
    }
}

impl Stage for Turn<'_> {
    async fn connect(&mut self, spec: &Spec) -> Result<(), Failure> {
        let (seat, stop) = (&mut *self.seat, &self.ticket.stop);
        let Some(message) = self.message else { return Ok(()) };
        if stop.is_cancelled() {
            return Err(Error::cancelled().into());
        }
        if seat.link.as_ref().is_none_or(|link| !link.spec.starts_like(spec)) {
            seat.disconnect().await;
            seat.link = Some(Link::start(&seat.host, &seat.block, spec, stop).await?);
        }
        let title = conversation::title(&message.text);
        let ready = seat.link.as_ref().map(|link| link.ready.clone()).unwrap_or_default();
        let described = seat.host.blocks.update(&seat.block, move |block| {
            block.state.title.get_or_insert(title);
            block.state.report(ready);
        });
        described.await?;
        // Some CLIs name their session in the handshake, and their log must be known as the pane's.
        if seat.agent()?.session.is_some() {
            seat.save_session(None).await?;
        }
        Ok(())
    }

    async fn prompt(&mut self, spec: &Spec) -> Result<()> {
        let Some(message) = self.message else { return Ok(()) };
        let context = recap::before(self.seat, &message.text, spec).await?;
        self.seat.agent()?.prompt(&(context + &message.attached), &message.text);
        Ok(())
    }

    async fn next(&mut self) -> Result<Signal> {
        loop {
            match self.listen().await? {
                Signal::Permission { request, reply_to } => self.ask(request, reply_to).await?,
                Signal::Session(_) => self.seat.save_session(None).await?,
                Signal::Unasked => {
                    self.is_overtaken = true;
                    self.seat.record(ChatEvent::AgentTurn).await?;
                }
                Signal::Asked => {
                    self.is_overtaken = false;
                    self.seat.record(ChatEvent::ReplyStart).await?;
                }
                Signal::Event(event) if self.is_overtaken => self.show(event).await?,
                end @ (Signal::Finished { .. } | Signal::Failed(_)) if self.deadline.is_some() => {
                    if matches!(end, Signal::Failed(it) if it.error.kind == ErrorKind::Crashed) {
                        self.ticket.kill.cancel();
                    }
                    self.seat.save_session(None).await?;
                    return Err(Error::cancelled());
                }
                Signal::Finished { checkpoint } => {
                    self.seat.save_session(checkpoint.clone()).await?;
                    return Ok(Signal::Finished { checkpoint });
                }
                signal => return Ok(signal),
            }
        }
    }

    async fn show(&mut self, event: AgentEvent) -> Result<()> {
        self.seat.record(ChatEvent::Agent(event)).await
    }

    async fn dismiss(&mut self, failure: &Failure) {
        // An agent that stopped when asked is still sound.
        let is_sound = failure.error.kind == ErrorKind::Cancelled && self.seat.link.is_some();
        if !is_sound || self.ticket.kill.is_cancelled() {
            self.seat.disconnect().await;
        }
    }
}
