//! What a client can do with a pane.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::Prompt;
use super::controller::{Controller, Purpose};
use super::link::Link;
use crate::event::new_id;
use crate::host::Bundled;
use crate::host::owner::Lease;
use crate::host::store::{Block, Kind, State};
use crate::{Error, ErrorKind, Meta, Result, lock};

impl Bundled {
    pub async fn create_pane(&self, meta: Meta, state: State) -> Result<String> {
        let id = new_id();
        self.store.insert(Kind::Pane, &self.owner.name, &id, meta, state).await?;
        Ok(id)
    }

    /// Queues a message for a pane or a side session.
    pub async fn send(self: &Arc<Self>, block: &str, prompt: Prompt) -> Result<()> {
        let is_side = self.store.block(block).await?.state.beside.is_some();
        match lock(&self.chats).entry(block.into()) {
            Entry::Occupied(chat) => chat.get().enqueue(prompt),
            Entry::Vacant(_) if is_side => Err(held_elsewhere()),
            Entry::Vacant(place) => {
                let purpose = Purpose::Pane { _lease: Lease::take(&self.home.data, block)? };
                let controller = Controller::new(self, block, purpose);
                let queued = place.insert(Arc::clone(&controller.chat)).enqueue(prompt);
                self.tasks.spawn(controller.run());
                queued
            }
        }
    }

    /// Creates a pane that is known to pass the gate, and whose modes are known.
    pub async fn open_pane(self: &Arc<Self>, meta: Meta, mut state: State) -> Result<String> {
        let spec = self.config()?.main_spec(&meta, &state, self.env.clone())?;
        spec.program()?;
        if !spec.runner.facts().modes.is_empty() {
            return self.create_pane(meta, state).await;
        }
        // Only a configured agent itself knows its modes.
        let id = new_id();
        let link = Link::open(self, &id, spec, &self.stopping).await?;
        state.report(link.ready.clone());
        let stored = self.store.insert(Kind::Pane, &self.owner.name, &id, meta, state).await;
        match stored.and_then(|()| Lease::take(&self.home.data, &id)) {
            Ok(lease) => {
                Controller::new(self, &id, Purpose::Pane { _lease: lease }).start_with(link);
            }
            Err(error) => {
                Link::close(self, &id).await;
                return Err(error);
            }
        }
        Ok(id)
    }

    /// Changes a pane, from its next turn on. Nothing can change a side session.
    pub async fn change(
        &self,
        block: &str,
        change: impl FnOnce(&mut Block) + Send + 'static,
    ) -> Result<()> {
        if self.store.block(block).await?.state.beside.is_some() {
            let message = "a side session is read-only, and its settings cannot be changed.";
            return Err(Error::new(ErrorKind::BadRequest, message));
        }
        self.store.update(block, change).await
    }

    /// Ends a chat's agent. A side session is removed with it; a pane only if `purge` is set.
    pub async fn kill(self: &Arc<Self>, block: &str, purge: bool) -> Result<()> {
        let is_side = self.store.block(block).await?.state.beside.is_some();
        if is_side && self.chat(block).is_none() {
            return Err(held_elsewhere());
        }
        self.close(block).await;
        if is_side || !purge {
            return Ok(());
        }
        let lease = Lease::take(&self.home.data, block)?;
        self.purge(block).await?;
        lease.remove()
    }
}

fn held_elsewhere() -> Error {
    Error::new(ErrorKind::Busy, "this side session belongs to another btw process. Use it there.")
}
