//! What clients and a chat's controller share.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::event::new_id;
use crate::{Error, ErrorKind, Question, Result, lock};

const MAX_QUEUED: usize = 64;

/// A message that waits for its turn, or whose turn is running.
#[derive(Clone)]
pub(crate) struct Prompt {
    pub id: String,
    pub(super) text: Arc<str>,
    /// Asks the agent to end the turn.
    pub stop: CancellationToken,
    /// Ends the agent itself, which also sets `stop`.
    pub(super) kill: CancellationToken,
}

impl Prompt {
    pub fn new(text: &str, id: Option<String>) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::new(
                ErrorKind::BadRequest,
                "the message is blank. Write something first.",
            ));
        }
        if text.len() > Question::MAX_CONTEXT_BYTES {
            let message =
                "the message is over the limit of 16 MiB. Put it in a file, and name that.";
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let kill = CancellationToken::new();
        Ok(Self {
            id: id.unwrap_or_else(new_id),
            text: text.into(),
            stop: kill.child_token(),
            kill,
        })
    }
}

/// The handle of a chat whose controller runs in this process.
pub(super) struct Chat {
    pub live: Mutex<Live>,
    pub queued: Notify,
    pub decisions: mpsc::UnboundedSender<(String, bool)>,
    pub closing: CancellationToken,
    pub closed: CancellationToken,
    pub is_side: bool,
}

#[derive(Default)]
pub(super) struct Live {
    /// The running turn's first.
    pub prompts: VecDeque<Prompt>,
    /// The permission requests that wait for a client.
    pub asking: Vec<String>,
}

impl Chat {
    pub fn enqueue(&self, prompt: Prompt) -> Result<()> {
        let mut live = lock(&self.live);
        if live.prompts.len() > MAX_QUEUED || self.closing.is_cancelled() {
            let message = "this chat can take no more messages now. Send it again in a moment.";
            return Err(Error::new(ErrorKind::Busy, message));
        }
        // A client that lost its connection may send a message twice.
        if live.prompts.iter().all(|queued| queued.id != prompt.id) {
            live.prompts.push_back(prompt);
            self.queued.notify_one();
        }
        Ok(())
    }
}
