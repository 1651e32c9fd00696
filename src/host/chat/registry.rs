//! The controllers that run in this process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::chat_agent::Holding;
use super::controller::{Controller, McpServers};
use super::handle::Chat;
use super::started::StartedAgent;
use crate::error::blocking;
use crate::host::services::Services;
use crate::host::store::Lease;
use crate::{Result, lock};

pub(super) struct Registry {
    host: Arc<Services>,
    running: Mutex<HashMap<String, Arc<Chat>>>,
    pub mcp_servers: McpServers,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl Registry {
    pub fn new(host: Arc<Services>) -> Self {
        let (running, mcp_servers, tasks, stopping) = Default::default();
        Self { host, running, mcp_servers, tasks, stopping }
    }

    pub fn get(&self, block: &str) -> Option<Arc<Chat>> {
        lock(&self.running).get(block).cloned()
    }

    /// A pane's handle. Its controller is started if need be.
    pub async fn pane(self: &Arc<Self>, block: &str) -> Result<Arc<Chat>> {
        let (registry, block) = (Arc::clone(self), block.to_owned());
        blocking(move || {
            let mut running = lock(&registry.running);
            if let Some(chat) = running.get(&block) {
                return Ok(Arc::clone(chat));
            }
            let lease = Lease::take_blocking(&registry.host.setup.home.data, &block)?;
            let chat = registry.run(&block, Holding::Pane { _lease: lease }, None);
            running.insert(block, Arc::clone(&chat));
            Ok(chat)
        })
        .await
    }

    /// Ends a chat's controller, and says whether one was running.
    pub async fn close(&self, block: &str) -> bool {
        let Some(chat) = self.get(block) else { return false };
        chat.closing.cancel();
        chat.closed.cancelled().await;
        true
    }

    /// Runs a new block, or ends the agent that was started for it if the block is not to be.
    pub async fn adopt(
        self: &Arc<Self>,
        block: &str,
        started: Option<StartedAgent>,
        holding: Result<Holding>,
    ) -> Result<()> {
        if holding.is_err() {
            StartedAgent::close(&self.host, block).await;
        }
        let mut running = lock(&self.running);
        running.insert(block.into(), self.run(block, holding?, started));
        Ok(())
    }

    /// Starts a controller. The caller holds the lock on `running`, and puts the handle there.
    fn run(
        self: &Arc<Self>,
        block: &str,
        holding: Holding,
        started: Option<StartedAgent>,
    ) -> Arc<Chat> {
        let (servers, stopping) = (Arc::clone(&self.mcp_servers), self.stopping.clone());
        let mut controller = Controller::new(&self.host, block, holding, servers, stopping);
        controller.agent.started = started;
        let (registry, block) = (Arc::clone(self), block.to_owned());
        let chat = Arc::clone(&controller.agent.chat);
        let closed = chat.closed.clone().drop_guard();
        self.tasks.spawn(async move {
            let holding = controller.run().await;
            let mut running = lock(&registry.running);
            running.remove(&block);
            // Under the lock, so that the next controller finds the lease free.
            drop((holding, closed));
        });
        chat
    }
}
