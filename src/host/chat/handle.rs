//! What clients and a chat's controller share.

use std::collections::VecDeque;
use std::sync::Mutex;

use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::agent::driver::Answers;
use crate::lock;

/// A turn that is running or is yet to run. Its message stays in the store until it begins.
#[derive(Clone)]
pub(super) struct Ticket {
    pub id: String,
    /// The agent began this turn itself, so it has no message.
    pub is_unasked: bool,
    /// Asks the agent to end the turn.
    pub stop: CancellationToken,
    /// Ends the agent itself, which also sets `stop`.
    pub kill: CancellationToken,
}

impl Ticket {
    pub fn new(id: String) -> Self {
        let kill = CancellationToken::new();
        Self { id, is_unasked: false, stop: kill.child_token(), kill }
    }
}

/// A client's answer to a permission request.
#[derive(Default)]
pub(crate) struct Decision {
    pub request_id: String,
    pub allowed: bool,
    /// To the questions in the request, if it has any.
    pub answers: Answers,
}

/// The handle of a chat whose controller runs in this process.
pub(super) struct Chat {
    pub live: Mutex<Live>,
    pub queued: Notify,
    pub decisions: mpsc::UnboundedSender<Decision>,
    pub closing: CancellationToken,
    pub closed: CancellationToken,
    pub is_side: bool,
}

#[derive(Default)]
pub(super) struct Live {
    /// The running turn's first.
    pub tickets: VecDeque<Ticket>,
    /// The permission requests that wait for a client.
    pub asking: Vec<String>,
}

impl Chat {
    /// Gives a stored message its place in line. Returns false if the chat is closing.
    pub fn enqueue(&self, id: &str) -> bool {
        let mut live = lock(&self.live);
        if self.closing.is_cancelled() {
            return false;
        }
        if live.tickets.iter().all(|ticket| ticket.id != id) {
            live.tickets.push_back(Ticket::new(id.into()));
            self.queued.notify_one();
        }
        true
    }

    /// The ticket with this id, or else that of the running turn.
    pub fn ticket(&self, id: Option<&str>) -> Option<Ticket> {
        let live = lock(&self.live);
        live.tickets.iter().find(|ticket| id.is_none_or(|id| id == ticket.id)).cloned()
    }
}
