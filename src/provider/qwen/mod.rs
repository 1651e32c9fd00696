//! Qwen Code. btw only reads it: its tools can only be excluded by name, so no seal would hold
//! against a release that adds one.

#[cfg(feature = "host")]
mod fork;
#[cfg(feature = "host")]
mod reader;

use super::Provider;
use super::acp::Adapter;

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: None, probe: None, adapter: Adapter::PLAIN };

const NAME: &str = "qwen";

pub(super) struct Qwen;
