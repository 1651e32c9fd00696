//! The bundled host's side of the [`Host`] trait.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::broker::Broker;
use super::chat::Chat;
use super::config::Config;
use super::home::Home;
use super::owner::Owner;
use super::pipeline::{self, Running, Tee};
use super::store::history::Asked;
use super::store::{Kind, State, Store};
use super::topic::{Event, block_scope};
use crate::agent::Access;
use crate::error::blocking;
use crate::meta::Env;
use crate::{
    AgentEvent, AnswerChunk, Error, Host, Launch, Meta, Process, Result, Source, Transcript, lock,
    os,
};

pub(crate) struct Bundled {
    pub home: Home,
    /// The environment that the CLIs of blocks start from.
    pub env: Env,
    pub store: Store,
    pub broker: Broker,
    pub(super) owner: Owner,
    pub(super) chats: Mutex<HashMap<String, Arc<Chat>>>,
    /// The answers that go into the history when they end, by request.
    pub(super) remembering: Mutex<HashMap<String, Asked>>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    workplaces: Mutex<HashMap<String, Workplace>>,
}

/// What a block has while it runs in this process.
struct Workplace {
    folder: TempDir,
    kind: Kind,
    running: Option<Running>,
}

impl Bundled {
    /// Blocks.
    pub fn open(home: Home, env: Env) -> Result<Self> {
        let (owner, store) = Owner::join(&home.data)?;
        Ok(Self {
            home,
            env,
            store,
            broker: Broker::default(),
            owner,
            chats: Mutex::default(),
            remembering: Mutex::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            workplaces: Mutex::default(),
        })
    }

    pub fn config(&self) -> Result<Config> {
        Config::load(&self.home.config_file)
    }

    /// A private folder that is gone when this process is.
    pub fn run_folder(&self) -> &std::path::Path {
        self.owner.folder()
    }

    /// Gives a block an empty folder for one launch.
    pub(super) fn furnish(&self, block: &str, kind: Kind) -> Result<PathBuf> {
        let folder = os::scratch_folder(self.owner.folder(), "")?;
        let path = folder.path().into();
        lock(&self.workplaces).insert(block.into(), Workplace { folder, kind, running: None });
        Ok(path)
    }

    /// Ends a block's process and removes its folder.
    pub(super) async fn vacate(&self, block: &str) -> Result<()> {
        let Some(Workplace { folder, running, .. }) = lock(&self.workplaces).remove(block) else {
            return Ok(());
        };
        if let Some(running) = running {
            running.end().await;
        }
        let path = folder.path().to_owned();
        blocking(move || folder.close().map_err(|cause| Error::storage(&path, cause))).await
    }

    /// Adds a chunk to the exchange that is being remembered, and returns that once it is whole.
    fn completed_by(&self, chunk: &AnswerChunk) -> Option<Asked> {
        let mut remembering = lock(&self.remembering);
        let asked = remembering.get_mut(&chunk.request_id)?;
        chunk.event.apply_to(&mut asked.answer);
        if let AgentEvent::Error(error) = &chunk.event {
            asked.error = Some(error.clone());
        }
        chunk.done.then(|| remembering.remove(&chunk.request_id))?
    }
}

impl Host for Arc<Bundled> {
    async fn source(&self, block: &str) -> Result<Source> {
        let meta = self.store.block(block).await?.meta;
        Ok(self.config()?.source(meta, self.env.clone(), Access::None))
    }

    async fn transcript(&self, block: &str) -> Result<Transcript> {
        match self.chat(block).and_then(|chat| chat.transcript()) {
            Some(transcript) => Ok(transcript),
            None => self.stored_transcript(block).await,
        }
    }

    async fn create_block(&self, block: &str, meta: &Meta) -> Result<PathBuf> {
        self.store
            .insert(Kind::Throwaway, &self.owner.name, block, meta.clone(), State::default())
            .await?;
        self.furnish(block, Kind::Throwaway)
    }

    async fn spawn(&self, block: &str, launch: &Launch) -> Result<Process> {
        let (host, block, launch) = (Arc::clone(self), block.to_owned(), launch.clone());
        blocking(move || {
            let place =
                lock(&host.workplaces).get(&block).map(|it| (it.folder.path().to_owned(), it.kind));
            let (folder, kind) = place.ok_or_else(|| Error::internal("a launch with no folder"))?;
            let (broker, id) = (host.broker.clone(), block.clone());
            let tee: Tee = match kind {
                Kind::Pane => Box::new(move |bytes| {
                    broker.publish(Event::Output { block: id.clone(), bytes });
                }),
                Kind::Side | Kind::Throwaway => Box::new(drop),
            };
            let (process, running) = pipeline::spawn(&launch, &folder, tee)?;
            if let Some(workplace) = lock(&host.workplaces).get_mut(&block) {
                workplace.running = Some(running);
            }
            Ok(process)
        })
        .await
    }

    async fn delete_block(&self, block: &str) -> Result<()> {
        let vacated = self.vacate(block).await;
        self.broker.forget(&block_scope(block));
        self.store.delete(block).await.and(vacated)
    }

    async fn publish(&self, chunk: AnswerChunk) {
        // Stored before the end is announced, so that an immediate follow-up finds it.
        if let Some(asked) = self.completed_by(&chunk)
            && let Err(error) = self.store.remember(asked).await
        {
            tracing::warn!(%error, "the answer is not in the history");
        }
        self.broker.publish(Event::Chunk(chunk));
    }
}
