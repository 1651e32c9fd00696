//! A block that exists for one question.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Host;
use super::service::Shared;
use super::spec::throwaway_meta;
use crate::Result;
use crate::agent::Agent;
use crate::agent::{Folders, Spec};
use crate::event::new_id;

/// Deletes its block when dropped, so that no way out of a question, a timeout or a panic
/// included, can leave one behind.
struct Block<H: Host> {
    id: String,
    shared: Arc<Shared<H>>,
    /// Makes a shutdown wait for the block even while no task holds it.
    _tracked: TaskTrackerToken,
}

impl<H: Host> Drop for Block<H> {
    fn drop(&mut self) {
        let (block, shared) = (std::mem::take(&mut self.id), Arc::clone(&self.shared));
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let delete = async move {
            if let Err(error) = shared.host.delete_block(&block).await {
                tracing::warn!(block, %error, "could not delete a throwaway block");
            }
        };
        self.shared.tasks.spawn_on(delete, &runtime);
    }
}

pub(super) struct Throwaway<H: Host> {
    pub agent: Agent,
    _block: Block<H>,
}

impl<H: Host> Throwaway<H> {
    /// Creates the block and starts its CLI.
    pub async fn start(shared: &Arc<Shared<H>>, spec: &Spec) -> Result<Self> {
        let (owner, spec) = (Arc::clone(shared), spec.clone());
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.clone().drop_guard();
        // A task of its own runs to the end even if the question is cancelled. Otherwise a
        // half-done step could make a file or a process after the block had been deleted.
        let start = shared.tasks.spawn(async move {
            let block =
                Block { id: new_id(), shared: Arc::clone(&owner), _tracked: owner.tasks.token() };
            let scratch = owner.host.create_block(&block.id, &throwaway_meta(&spec)).await?;
            let folders = Folders { data: owner.data.clone(), scratch };
            let (host, id) = (&owner.host, &block.id);
            let spawn = |launch| async move { host.spawn(id, &launch).await };
            let agent = Agent::start(spawn, folders, &spec, abandoned).await?;
            Ok(Self { agent, _block: block })
        });
        start.await.map_err(crate::Error::internal)?
    }
}
