//! One ACP client: who it is, and what it may do.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::errors::{AcpResult, failure, refusal};
use super::relay::Relay;
use crate::host::Btw;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::server) enum Origin {
    /// Standard input, or the owner-only socket.
    Local,
    /// btw's own page, which works only in folders that the user trusts.
    App,
    Remote,
}

pub(super) struct Connection {
    pub btw: Btw,
    pub origin: Origin,
    pub default_harness: Option<String>,
    pub relay: Arc<Relay>,
    /// The `/btw` prompts that are running: each one's session and what cancels it, by an id.
    pub asides: Mutex<HashMap<String, (String, CancellationToken)>>,
}

/// A method's result, and the session to follow once the client has that result.
pub(super) struct Handled {
    pub result: Value,
    pub follow: Option<Follow>,
}

pub(super) struct Follow {
    pub session: String,
    pub after_seq: u64,
    /// Tell the client of the `/btw` command.
    pub advertise: bool,
}

impl From<Value> for Handled {
    fn from(result: Value) -> Self {
        Self { result, follow: None }
    }
}

impl Connection {
    pub fn check_not_remote(&self) -> AcpResult<()> {
        if self.origin == Origin::Remote {
            return Err(refusal(
                "btw.remote",
                "a remote caller may not do this. Use btw's page or its local socket.",
            ));
        }
        Ok(())
    }

    pub async fn check_trust(&self, folder: &Path) -> AcpResult<()> {
        if self.origin != Origin::App {
            return Ok(());
        }
        match self.btw.trust().get(folder).await.map_err(failure)? {
            Some(true) => Ok(()),
            Some(false) => Err(refusal(
                "trust.untrusted",
                "you chose not to trust this folder. Trust it to go on.",
            )),
            None => {
                Err(refusal("trust.pending", "this folder is not trusted yet. Trust it to go on."))
            }
        }
    }
}
