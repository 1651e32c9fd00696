//! A chat's agent, and what it needs of the host between and during turns.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::handle::{Chat, Decision};
use super::lease::Lease;
use super::link::Link;
use crate::agent::Agent;
use crate::host::bundled::Bundled;
use crate::host::chat_event::ChatEvent;
use crate::side::Briefing;
use crate::{Error, Result};

pub(super) enum Purpose {
    Pane { _lease: Lease },
    Side { briefing: Box<Briefing>, _place: OwnedSemaphorePermit },
}

pub(super) struct Seat {
    pub host: Arc<Bundled>,
    pub block: String,
    pub chat: Arc<Chat>,
    pub purpose: Purpose,
    /// `None` while no agent is running.
    pub link: Option<Link>,
    pub decisions: mpsc::UnboundedReceiver<Decision>,
}

impl Seat {
    pub fn agent(&mut self) -> Result<&mut Agent> {
        let link = self.link.as_mut().ok_or_else(|| Error::internal("a turn with no agent"))?;
        Ok(&mut link.agent)
    }

    pub async fn record(&mut self, event: ChatEvent) -> Result<()> {
        self.host.journal.record(&self.block, event).await
    }

    /// Remembers how to resume a pane's conversation, and how far it can be forked.
    pub async fn save_session(&mut self, checkpoint: Option<String>) -> Result<()> {
        let session = self.agent()?.session.clone().filter(|_| !self.chat.is_side);
        let saved = self.host.blocks.update(&self.block, move |block| {
            let earlier = block.state.checkpoint.take().filter(|_| block.state.session == session);
            block.state.checkpoint = checkpoint.or(earlier);
            block.state.session = session;
        });
        saved.await
    }

    pub async fn disconnect(&mut self) {
        self.link = None;
        Link::close(&self.host, &self.block).await;
    }
}
