//! A chat's link to its agent: starting it, and starting it again with the conversation so far.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::agent::driver::{Failure, Ready};
use crate::agent::{Access, Folders, Resume, Spec};
use crate::agent::{Agent, amend};
use crate::host::Bundled;
use crate::host::store::Kind;
use crate::{Error, ErrorKind, Host, Result};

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
    /// Starts `block`'s agent and waits for its handshake. A conversation that the agent cannot
    /// resume or fork gives way to a fresh one.
    pub async fn open(
        host: &Arc<Bundled>,
        block: &str,
        mut spec: Spec,
        stop: &CancellationToken,
    ) -> Result<Self> {
        loop {
            let failure = match handshake(host, block, &spec, stop).await {
                Ok((agent, ready)) => return Ok(Self { agent, spec, ready, is_briefed: false }),
                Err(failure) => failure,
            };
            Self::close(host, block).await;
            if amend(&mut spec, &failure) {
                continue;
            }
            let may_be_lost =
                matches!(failure.error.kind, ErrorKind::Crashed | ErrorKind::CliUnsupported);
            if !may_be_lost || spec.resume == Resume::Fresh {
                return Err(failure.error);
            }
            tracing::info!(block, error = %failure.error, "starting afresh, with the transcript");
            spec.resume = Resume::Fresh;
        }
    }

    pub async fn close(host: &Bundled, block: &str) {
        if let Err(error) = host.vacate(block).await {
            tracing::warn!(block, %error, "could not clean up after an agent");
        }
    }
}

async fn handshake(
    host: &Arc<Bundled>,
    block: &str,
    spec: &Spec,
    stop: &CancellationToken,
) -> Result<(Agent, Ready), Failure> {
    let kind = if spec.access == Access::Full { Kind::Pane } else { Kind::Side };
    let folders = Folders { data: host.home.data.clone(), scratch: host.furnish(block, kind)? };
    let spawn = |launch| async move { host.spawn(block, &launch).await };
    let mut agent = Agent::start(spawn, folders, spec, stop.clone()).await?;
    match stop.run_until_cancelled(tokio::time::timeout(HANDSHAKE_TIMEOUT, agent.ready())).await {
        Some(Ok(ready)) => ready.map(|ready| (agent, ready)),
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
