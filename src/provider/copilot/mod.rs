//! GitHub Copilot CLI. btw only reads it: its sign-in cannot be shown to survive a seal.

#[cfg(feature = "host")]
mod fork;
#[cfg(feature = "host")]
mod reader;

use super::Provider;
use super::acp::Adapter;

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: None, probe: None, adapter: Adapter::PLAIN };

const NAME: &str = "copilot";

pub(super) struct Copilot;
