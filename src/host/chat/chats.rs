//! What a client can do with panes and side sessions.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::controller::{Controller, Purpose, purge};
use super::feed::Feed;
use super::handle::{Chat, Prompt};
use super::link::Link;
use super::summary::Summary;
use crate::agent::Resume;
use crate::event::new_id;
use crate::host::bundled::Bundled;
use crate::host::chat_event::{ChatEvent, Recorded};
use crate::host::owner::Lease;
use crate::host::store::{Block, ChatState, Kind};
use crate::side::session::ReadOnly;
use crate::side::spec::throwaway_meta;
use crate::side::{Briefing, Context};
use crate::{Error, ErrorKind, Meta, Question, Result, lock, transcript};

/// Each is a CLI that stays running.
const MAX_SIDE_SESSIONS: usize = 16;

pub(crate) struct Chats {
    host: Arc<Bundled>,
    /// Those whose controller runs in this process.
    running: Mutex<HashMap<String, Arc<Chat>>>,
    side_places: Arc<Semaphore>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Opened {
    pub session_id: String,
    pub model: Option<String>,
    pub read_only: ReadOnly,
}

impl Chats {
    pub(in crate::host) fn new(host: Arc<Bundled>) -> Self {
        let side_places = Arc::new(Semaphore::new(MAX_SIDE_SESSIONS));
        let (running, tasks, stopping) = Default::default();
        Self { host, running, side_places, tasks, stopping }
    }

    pub(in crate::host) async fn shutdown(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Runs `work` to its end, which a shutdown waits for.
    pub fn see_through(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(work);
    }

    pub async fn block(&self, block: &str) -> Result<Block> {
        self.host.blocks.get(block).await
    }

    pub async fn summary(&self, block: &str) -> Result<Summary> {
        let (config, chat) = (self.host.setup.config().await?, self.chat(block));
        Ok(Summary::of(self.block(block).await?, chat.as_deref(), &config, &self.host.setup.env))
    }

    /// Most recently used first. Side sessions are left out.
    pub async fn panes(&self) -> Result<Vec<Summary>> {
        let config = self.host.setup.config().await?;
        let summarise = |block: Block| {
            let chat = self.chat(&block.id);
            Summary::of(block, chat.as_deref(), &config, &self.host.setup.env)
        };
        Ok(self.host.blocks.panes().await?.into_iter().map(summarise).collect())
    }

    /// The ids by which the CLIs know the conversations of panes.
    pub async fn cli_sessions(&self) -> Result<Vec<String>> {
        let panes = self.host.blocks.panes().await?;
        Ok(panes.into_iter().filter_map(|pane| pane.state.session).collect())
    }

    /// Up to `limit` events after the one numbered `after`, oldest first.
    pub async fn events(&self, block: &str, after: u64, limit: u32) -> Result<Vec<Recorded>> {
        self.host.journal.events(block, after, limit).await
    }

    /// The number of a chat's newest event, or 0.
    pub async fn last_seq(&self, block: &str) -> Result<u64> {
        self.host.journal.last_seq(block).await
    }

    /// Follows `block` from the event after `after`.
    pub fn feed(&self, block: &str, after: u64) -> Feed {
        Feed::new(&self.host.journal, block, after)
    }

    pub async fn create_pane(&self, meta: Meta, state: ChatState) -> Result<String> {
        let id = new_id();
        self.host.blocks.insert(Kind::Pane, &id, meta, state).await?;
        Ok(id)
    }

    /// Creates a pane that is known to pass the gate, and whose modes are known.
    pub async fn open_pane(self: &Arc<Self>, meta: Meta, mut state: ChatState) -> Result<String> {
        let setup = &self.host.setup;
        let spec = setup.config().await?.main_spec(&meta, &state, setup.env.clone())?;
        spec.program()?;
        if !spec.runner.facts().modes.is_empty() {
            return self.create_pane(meta, state).await;
        }
        // Only a configured agent itself knows its modes.
        let id = new_id();
        let link = Link::open(&self.host, &id, spec, &self.stopping).await?;
        state.report(link.ready.clone());
        let stored = self.host.blocks.insert(Kind::Pane, &id, meta, state).await;
        let lease = stored.and_then(|()| Lease::take(&setup.home.data, &id));
        self.adopt(&id, link, lease.map(|lease| Purpose::Pane { _lease: lease })).await?;
        Ok(id)
    }

    /// Opens a side session beside the block of `question`. Returns once the question is recorded
    /// as the first prompt.
    pub(in crate::host) async fn open_side(
        self: &Arc<Self>,
        question: &Question,
        briefing: impl Future<Output = Result<Briefing>>,
    ) -> Result<Opened> {
        let place = Arc::clone(&self.side_places).try_acquire_owned().map_err(|_| {
            let message =
                format!("{MAX_SIDE_SESSIONS} side sessions are open already. Close one first.");
            Error::new(ErrorKind::Busy, message)
        })?;
        let (id, mut briefing) = (new_id(), Box::new(briefing.await?));
        let harness = question.source.as_ref().map(|source| source.meta.provider());
        let meta = throwaway_meta(&briefing.spec).with("agentProvider", harness);
        let link = Link::open(&self.host, &id, briefing.spec.clone(), &self.stopping).await?;
        briefing.spec = link.spec.clone();
        let is_fork = link.spec.resume != Resume::Fresh;
        let (model, read_only) = (link.ready.model.clone(), briefing.read_only);
        let mut state = ChatState {
            title: Some(transcript::title(&question.text)),
            policy: Some(briefing.policy),
            beside: Some(question.block.clone()),
            ..ChatState::default()
        };
        state.report(link.ready.clone());
        let stored = self.host.blocks.insert(Kind::Side, &id, meta, state).await;
        let mut feed = self.feed(&id, 0);
        self.adopt(&id, link, stored.map(|()| Purpose::Side { briefing, _place: place })).await?;
        self.send(&id, Prompt::new(&question.text, None)?).await?;
        feed.next().await?;
        if is_fork && matches!(question.context, Context::Block) {
            let child = ChatEvent::ForkChild { session_id: id.clone() };
            self.host.journal.record(&question.block, child).await?;
        }
        Ok(Opened { session_id: id, model, read_only })
    }

    /// Queues a message for a pane or a side session.
    pub async fn send(self: &Arc<Self>, block: &str, prompt: Prompt) -> Result<()> {
        let is_side = self.block(block).await?.state.beside.is_some();
        match lock(&self.running).entry(block.into()) {
            Entry::Occupied(chat) => chat.get().enqueue(prompt),
            Entry::Vacant(_) if is_side => Err(held_elsewhere()),
            Entry::Vacant(place) => {
                let lease = Lease::take(&self.host.setup.home.data, block)?;
                place.insert(self.run(block, Purpose::Pane { _lease: lease }, None)).enqueue(prompt)
            }
        }
    }

    /// Stops the running turn, if there is one. Queued messages still run.
    pub async fn stop(&self, block: &str, force: bool) -> Result<()> {
        self.block(block).await?;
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
            let message = "that permission request is not waiting for an answer.";
            Error::new(ErrorKind::BadRequest, message)
        })
    }

    /// Changes a pane, from its next turn on. Nothing can change a side session.
    pub async fn change(
        &self,
        block: &str,
        change: impl FnOnce(&mut Block) + Send + 'static,
    ) -> Result<()> {
        if self.block(block).await?.state.beside.is_some() {
            let message = "a side session is read-only, and its settings cannot be changed.";
            return Err(Error::new(ErrorKind::BadRequest, message));
        }
        self.host.blocks.update(block, change).await
    }

    /// Ends a chat's agent. A side session is removed with it; a pane only if `delete` is set.
    pub async fn kill(&self, block: &str, delete: bool) -> Result<()> {
        let is_side = self.block(block).await?.state.beside.is_some();
        match self.chat(block) {
            Some(chat) => {
                chat.closing.cancel();
                chat.closed.cancelled().await;
            }
            None if is_side => return Err(held_elsewhere()),
            None => {}
        }
        if is_side || !delete {
            return Ok(());
        }
        let lease = Lease::take(&self.host.setup.home.data, block)?;
        purge(&self.host, block).await?;
        lease.remove()
    }

    fn chat(&self, block: &str) -> Option<Arc<Chat>> {
        lock(&self.running).get(block).cloned()
    }

    /// Runs a new block whose agent has been started, or ends the agent if the block is not to be.
    async fn adopt(
        self: &Arc<Self>,
        block: &str,
        link: Link,
        purpose: Result<Purpose>,
    ) -> Result<()> {
        if purpose.is_err() {
            Link::close(&self.host, block).await;
        }
        let mut running = lock(&self.running);
        running.insert(block.into(), self.run(block, purpose?, Some(link)));
        Ok(())
    }

    /// Starts a controller. The caller holds the lock on `running`, and puts the handle there.
    fn run(self: &Arc<Self>, block: &str, purpose: Purpose, link: Option<Link>) -> Arc<Chat> {
        let controller =
            Controller::new(&self.host, block, purpose, link, self.stopping.child_token());
        let (chats, block, chat) =
            (Arc::clone(self), block.to_owned(), Arc::clone(&controller.chat));
        let closed = chat.closed.clone().drop_guard();
        self.tasks.spawn(async move {
            let purpose = controller.run().await;
            let mut running = lock(&chats.running);
            running.remove(&block);
            // Under the lock, so that the next controller finds the lease free.
            drop((purpose, closed));
        });
        chat
    }
}

fn held_elsewhere() -> Error {
    Error::new(ErrorKind::Busy, "this side session belongs to another btw process. Use it there.")
}
