//! opencode.

use super::Provider;
use super::acp::{Adapter, Restraint};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, reader: None, runner: None, probe: None, adapter: ADAPTER };

const NAME: &str = "opencode";

/// The shell of its `plan` agent can write.
const ADAPTER: Adapter = Adapter {
    restraint: Restraint::Nothing,
    commands: &[NAME],
    silent_modes: &["build"],
    ..Adapter::PLAIN
};
