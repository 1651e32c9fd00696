//! Chats: panes and side sessions. Each has a controller that runs one turn at a time.

mod controller;
mod event;
mod feed;
mod link;
mod pane;
mod side;
mod summary;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

pub(crate) use self::event::{ChatEvent, Recorded};
pub(crate) use self::feed::Feed;
pub(crate) use self::summary::Summary;
use super::Bundled;
use super::topic::Event;
use crate::event::{new_id, now_ms};
use crate::{Error, ErrorKind, Host, Question, Result, Transcript, lock};

const MAX_QUEUED: usize = 64;

/// A message that waits for its turn, or whose turn is running.
#[derive(Clone)]
pub(crate) struct Prompt {
    pub id: String,
    text: Arc<str>,
    /// Asks the agent to end the turn.
    pub stop: CancellationToken,
    /// Ends the agent itself, which also sets `stop`.
    kill: CancellationToken,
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
pub(crate) struct Chat {
    live: Mutex<Live>,
    queued: Notify,
    decisions: mpsc::UnboundedSender<(String, bool)>,
    closing: CancellationToken,
    closed: CancellationToken,
    is_side: bool,
}

#[derive(Default)]
struct Live {
    /// The running turn's first.
    prompts: VecDeque<Prompt>,
    /// The permission requests that wait for a client.
    asking: Vec<String>,
    /// `None` until the controller has loaded it.
    transcript: Option<Transcript>,
}

impl Chat {
    /// The conversation, with the reply that is being written.
    pub fn transcript(&self) -> Option<Transcript> {
        lock(&self.live).transcript.clone()
    }

    fn enqueue(&self, prompt: Prompt) -> Result<()> {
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

impl Bundled {
    pub(super) fn chat(&self, block: &str) -> Option<Arc<Chat>> {
        lock(&self.chats).get(block).cloned()
    }

    /// Stops the running turn, if there is one. Queued messages still run.
    pub async fn stop(&self, block: &str, force: bool) -> Result<()> {
        self.store.block(block).await?;
        if let Some(running) =
            self.chat(block).and_then(|chat| lock(&chat.live).prompts.front().cloned())
        {
            if force { running.kill } else { running.stop }.cancel();
        }
        Ok(())
    }

    /// Whether a permission request still waits for its answer.
    pub fn is_asking(&self, block: &str, request: &str) -> bool {
        self.chat(block).is_some_and(|chat| lock(&chat.live).asking.iter().any(|it| it == request))
    }

    /// Answers a permission request.
    pub fn decide(&self, block: &str, request: &str, allow: bool) -> Result<()> {
        let chat = self.chat(block).filter(|_| self.is_asking(block, request));
        chat.and_then(|chat| chat.decisions.send((request.into(), allow)).ok()).ok_or_else(|| {
            Error::new(
                ErrorKind::BadRequest,
                "that permission request is not waiting for an answer.",
            )
        })
    }

    /// Ends a chat's controller, and its agent with it.
    async fn close(&self, block: &str) {
        if let Some(chat) = self.chat(block) {
            chat.closing.cancel();
            chat.closed.cancelled().await;
        }
    }

    async fn record(&self, block: &str, event: ChatEvent) -> Result<()> {
        let broker = self.broker.clone();
        self.store.append(block, event, move |recorded| broker.publish(Event::Chat(recorded))).await
    }

    /// Publishes an event that is not stored.
    fn announce(&self, block: &str, event: ChatEvent) {
        self.broker.publish(Event::Chat(Recorded {
            block_id: block.into(),
            seq: 0,
            at: now_ms(),
            event,
        }));
    }

    /// Deletes a chat's block so that its text lingers nowhere.
    async fn purge(self: &Arc<Self>, block: &str) -> Result<()> {
        self.delete_block(block).await?;
        self.announce(block, ChatEvent::Closed);
        self.store.scrub().await
    }

    pub(super) async fn stored_transcript(&self, block: &str) -> Result<Transcript> {
        let mut transcript = Transcript::default();
        for recorded in self.store.events(block, 0, u32::MAX).await? {
            recorded.event.apply_to(&mut transcript);
        }
        Ok(transcript)
    }
}
