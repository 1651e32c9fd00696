//! The parts of the bundled host, and its side of the [`Host`] trait.

use std::path::PathBuf;
use std::sync::Arc;

use super::broker::Broker;
use super::owner::Owner;
use super::setup::Setup;
use super::store::{Block, Blocks, ChatRecord, ChatState, Kind};
#[cfg(feature = "cli")]
use super::store::{Journal, history::History};
use super::topic::{Event, block_scope};
use super::workplaces::Workplaces;
use crate::agent::Access;
use crate::error::blocking;
use crate::{AnswerChunk, Host, Launch, Meta, Process, Result, Source, Transcript};

pub(super) struct Bundled {
    pub setup: Arc<Setup>,
    pub blocks: Blocks,
    #[cfg(feature = "cli")]
    pub journal: Journal,
    #[cfg(feature = "cli")]
    pub history: History,
    pub broker: Broker,
    pub workplaces: Arc<Workplaces>,
}

impl Bundled {
    /// Blocks.
    pub fn open(setup: Setup) -> Result<Self> {
        let (owner, database) = Owner::join(&setup.home.data)?;
        let (setup, broker) = (Arc::new(setup), Broker::default());
        Ok(Self {
            blocks: Blocks { database: database.clone(), owner: owner.name.clone() },
            #[cfg(feature = "cli")]
            journal: Journal { database: database.clone(), broker: broker.clone() },
            #[cfg(feature = "cli")]
            history: History::new(database, Arc::clone(&setup)),
            workplaces: Arc::new(Workplaces::new(owner, setup.home.data.clone(), broker.clone())),
            setup,
            broker,
        })
    }

    pub fn record(&self, block: Block) -> ChatRecord {
        ChatRecord {
            database: self.blocks.database.clone(),
            data: self.setup.home.data.clone(),
            block,
        }
    }
}

impl Host for Arc<Bundled> {
    async fn source(&self, block: &str) -> Result<Source> {
        let meta = self.blocks.get(block).await?.meta;
        Ok(self.setup.config().await?.source(meta, self.setup.env.clone(), Access::None))
    }

    async fn transcript(&self, block: &str) -> Result<Transcript> {
        let record = self.record(self.blocks.get(block).await?);
        blocking(move || Ok(Transcript::of(&record)?.0)).await
    }

    async fn create_block(&self, block: &str, meta: &Meta) -> Result<PathBuf> {
        self.blocks.insert(Kind::Throwaway, block, meta.clone(), ChatState::default()).await?;
        self.workplaces.furnish(block, Kind::Throwaway).await
    }

    async fn spawn(&self, block: &str, launch: &Launch) -> Result<Process> {
        self.workplaces.spawn(block, launch).await
    }

    async fn delete_block(&self, block: &str) -> Result<()> {
        let vacated = self.workplaces.vacate(block).await;
        self.broker.forget(&block_scope(block));
        self.blocks.delete(block).await.and(vacated)
    }

    async fn publish(&self, chunk: AnswerChunk) {
        // Stored before the end is announced, so that an immediate follow-up finds it.
        #[cfg(feature = "cli")]
        if let Err(error) = self.history.overhear(&chunk).await {
            tracing::warn!(%error, "the answer is not in the history");
        }
        self.broker.publish(Event::Chunk(chunk));
    }
}
