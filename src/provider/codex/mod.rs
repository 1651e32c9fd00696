//! Codex.

mod blocked;
mod catalog;
mod confine;
mod driver;
mod features;
#[cfg(feature = "host")]
mod fork;
mod handshake;
mod origin;
#[cfg(feature = "host")]
mod permission;
mod preview;
mod probe;
#[cfg(feature = "host")]
mod reader;
mod route;
mod runner;
mod settings;

use std::path::PathBuf;

use super::Provider;
use super::acp::{Adapter, Restraint};
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: Some(&Codex), probe: Some(&Codex), adapter: ADAPTER };

const NAME: &str = "codex";
const ACCOUNT_VARIABLE: &str = "CODEX_HOME";

/// Behind ACP, not even its `read-only` mode is known to ask.
const ADAPTER: Adapter = Adapter {
    restraint: Restraint::Nothing,
    commands: &["codex-acp"],
    silent_modes: &["read-only", "agent", "agent-full-access"],
    ..Adapter::PLAIN
};

pub(super) struct Codex;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".codex"))
}
