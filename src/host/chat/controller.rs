//! The task that runs a chat's turns, one at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::handle::{Chat, Ticket};
use super::link::Link;
use super::seat::{Purpose, Seat};
use super::turn::Turn;
use crate::agent::driver::Signal;
use crate::agent::{McpServer, Resume, Spec, run_turn};
use crate::error::blocking;
use crate::event::{new_id, now_ms};
use crate::host::bundled::Bundled;
use crate::host::chat_event::ChatEvent;
use crate::host::store::UserMessage;
use crate::side::session::Policy;
use crate::{AgentEvent, Error, Host, Result, lock};

/// After this long, a pane's CLI is ended until its next message, and a side session is removed.
const MAX_IDLE: Duration = Duration::from_mins(30);

/// The MCP servers that editors have given, by pane. They may hold credentials, so they are
/// never stored.
pub(super) type McpServers = Arc<Mutex<HashMap<String, Vec<McpServer>>>>;

pub(super) struct Controller {
    pub seat: Seat,
    mcp_servers: McpServers,
    /// The host's own end.
    stopping: CancellationToken,
}

impl Controller {
    pub fn new(
        host: &Arc<Bundled>,
        block: &str,
        purpose: Purpose,
        mcp_servers: McpServers,
        stopping: CancellationToken,
    ) -> Self {
        let (decide, decisions) = mpsc::unbounded_channel();
        let chat = Arc::new(Chat {
            live: Mutex::default(),
            queued: Notify::new(),
            decisions: decide,
            closing: stopping.child_token(),
            closed: CancellationToken::new(),
            is_side: matches!(purpose, Purpose::Side { .. }),
        });
        let (host, block) = (Arc::clone(host), block.into());
        Self {
            seat: Seat { host, block, chat, purpose, link: None, decisions },
            mcp_servers,
            stopping,
        }
    }

    /// Runs until the chat closes, and gives back what it held.
    pub async fn run(mut self) -> Purpose {
        let Seat { host, block, chat, .. } = &self.seat;
        let (host, block, chat) = (Arc::clone(host), block.clone(), Arc::clone(chat));
        if let Err(error) = host.journal.close_cut_turn(&block).await {
            tracing::warn!(block, %error, "could not close a turn that was cut");
        }
        while !chat.closing.is_cancelled() {
            match chat.ticket(None) {
                Some(ticket) => self.take_turn(&ticket).await,
                None => self.idle().await,
            }
        }
        let left = std::mem::take(&mut lock(&chat.live).tickets);
        for ticket in left {
            host.journal.announce(&block, ChatEvent::MessageHeld { message_id: ticket.id });
        }
        self.seat.disconnect().await;
        if chat.is_side
            && let Err(error) = purge(&host, &block).await
        {
            tracing::warn!(block, %error, "could not remove a side session");
        }
        self.seat.purpose
    }

    async fn idle(&mut self) {
        let chat = Arc::clone(&self.seat.chat);
        let agent = async {
            let Some(Link { agent, .. }) = &mut self.seat.link else {
                return std::future::pending().await;
            };
            loop {
                match agent.next().await {
                    Signal::Permission { reply_to, .. } => agent.permit(&reply_to, false),
                    signal @ (Signal::Failed(_) | Signal::Unasked) => return signal,
                    _ => {}
                }
            }
        };
        tokio::select! {
            biased;
            signal = agent => match signal {
                Signal::Unasked => {
                    let ticket = Ticket { is_unasked: true, ..Ticket::new(new_id()) };
                    lock(&chat.live).tickets.push_front(ticket);
                }
                _ => self.seat.disconnect().await,
            },
            () = chat.queued.notified() => {}
            () = chat.closing.cancelled() => {}
            () = tokio::time::sleep(MAX_IDLE) => {
                self.seat.disconnect().await;
                let live = lock(&chat.live);
                if live.tickets.is_empty() {
                    chat.closing.cancel();
                }
            }
        }
    }

    async fn take_turn(&mut self, ticket: &Ticket) {
        let closing = self.seat.chat.closing.clone();
        let kill_on_close = async {
            closing.cancelled().await;
            ticket.kill.cancel();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            never = kill_on_close => never,
            outcome = self.converse(ticket) => outcome,
        };
        {
            // Before the end is announced, so that whoever hears it finds the chat idle.
            let mut live = lock(&self.seat.chat.live);
            live.asking.clear();
            live.tickets.retain(|it| it.id != ticket.id);
        }
        let last = match outcome {
            Ok(None) => return,
            Ok(Some(done)) => done,
            Err(_) if self.stopping.is_cancelled() => AgentEvent::Error(Error::shut_down()),
            Err(error) => AgentEvent::Error(error),
        };
        if let Err(error) = self.seat.record(ChatEvent::Agent(last)).await {
            let Seat { host, block, .. } = &self.seat;
            host.journal.announce(block, ChatEvent::Agent(AgentEvent::Error(error)));
        }
    }

    /// Returns the turn's last event, or `None` if its message has been withdrawn.
    async fn converse(&mut self, ticket: &Ticket) -> Result<Option<AgentEvent>> {
        let (asked_ms, mut message) = (now_ms(), None);
        if ticket.is_unasked {
            self.seat.record(ChatEvent::AgentTurn).await?;
        } else {
            message = self.seat.host.journal.begin_turn(&self.seat.block, &ticket.id).await?;
            if message.is_none() {
                return Ok(None);
            }
        }
        let (mut spec, policy) = self.terms().await?;
        let mut turn = Turn::new(&mut self.seat, ticket, message.as_ref(), policy);
        let reply = run_turn(&mut turn, &mut spec, &ticket.stop).await;
        if let Purpose::Side { briefing, .. } = &mut self.seat.purpose {
            briefing.spec = spec;
        }
        let asked = message.as_ref().map(UserMessage::whole).unwrap_or_default();
        Ok(Some(AgentEvent::done(&asked, asked_ms, reply?)))
    }

    /// How the next turn runs, as the block and the config now say.
    async fn terms(&mut self) -> Result<(Spec, Policy)> {
        let Seat { host, block, purpose, .. } = &self.seat;
        if let Purpose::Side { briefing, .. } = purpose {
            return Ok((briefing.spec.clone(), briefing.policy));
        }
        let (pane, config) = (host.blocks.get(block).await?, host.setup.config().await?);
        let mcp_servers = lock(&self.mcp_servers).get(block).cloned().unwrap_or_default();
        let env = host.setup.env.clone();
        blocking(move || {
            let spec = config.main_spec(&pane.meta, &pane.state, env)?;
            let resume = pane.state.session.map_or(Resume::Fresh, Resume::Session);
            let policy = pane.state.policy.unwrap_or(config.permission_policy);
            Ok((Spec { resume, mcp_servers, ..spec }, policy))
        })
        .await
    }
}

/// Deletes a chat's block so that its text lingers nowhere.
pub(super) async fn purge(host: &Arc<Bundled>, block: &str) -> Result<()> {
    host.delete_block(block).await?;
    host.history.forget_conversation(block).await?;
    host.journal.announce(block, ChatEvent::Closed);
    host.blocks.scrub().await
}
