//! A chat's link to its agent: starting it, and starting it again with the conversation so far.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::agent::driver::{Failure, Ready};
use crate::agent::{Access, Agent, Folders, Spec, amend, start_afresh};
use crate::host::bundled::Bundled;
use crate::host::store::Kind;
use crate::{Error, ErrorKind, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) struct Link {
    pub agent: Agent,
    /// What it was started with in the end.
    pub spec: Spec,
    pub ready: Ready,
    /// It has had a prompt, so it holds the conversation.
    pub is_briefed: bool,
}

impl Link {
    /// Starts `block`'s agent ahead of any turn, in whichever way gets past the handshake.
    pub async fn open(
        host: &Bundled,
        block: &str,
        mut spec: Spec,
        stop: &CancellationToken,
    ) -> Result<Self> {
        loop {
            let failure = match Self::start(host, block, &spec, stop).await {
                Ok(link) => return Ok(link),
                Err(failure) => failure,
            };
            Self::close(host, block).await;
            if !amend(&mut spec, &failure) && !start_afresh(&mut spec, &failure) {
                return Err(failure.error);
            }
        }
    }

    pub async fn close(host: &Bundled, block: &str) {
        if let Err(error) = host.workplaces.vacate(block).await {
            tracing::warn!(block, %error, "could not clean up after an agent");
        }
    }

    /// Starts `block`'s agent, and waits for its handshake.
    pub async fn start(
        host: &Bundled,
        block: &str,
        spec: &Spec,
        stop: &CancellationToken,
    ) -> Result<Self, Failure> {
        let kind = if spec.access == Access::Full { Kind::Pane } else { Kind::Side };
        let scratch = host.workplaces.furnish(block, kind).await?;
        let folders = Folders { data: host.setup.home.data.clone(), scratch };
        let spawn = |launch| async move { host.workplaces.spawn(block, &launch).await };
        let mut agent = Agent::start(spawn, folders, spec, stop.clone()).await?;
        match stop.run_until_cancelled(tokio::time::timeout(HANDSHAKE_TIMEOUT, agent.ready())).await
        {
            Some(Ok(ready)) => {
                Ok(Self { agent, spec: spec.clone(), ready: ready?, is_briefed: false })
            }
            Some(Err(_)) => {
                let message = format!(
                    "{} did not start within a minute. Run it by itself to see why.",
                    spec.family
                );
                Err(Error::new(ErrorKind::Timeout, message).into())
            }
            None => Err(Error::cancelled().into()),
        }
    }
}
