//! opencode.

mod denials;
mod driver;
#[cfg(feature = "cli")]
mod fork;
mod probe;
#[cfg(feature = "cli")]
mod reader;
mod rehearsal;
mod runner;
mod settings;

use std::path::PathBuf;

use super::Provider;
use super::acp::{Adapter, Restraint};
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider = Provider {
    name: NAME,
    #[cfg(feature = "cli")]
    reader: Some(&Opencode),
    runner: Some(&Opencode),
    probe: Some(&Opencode),
    adapter: ADAPTER,
};

const NAME: &str = "opencode";
const ACCOUNT_VARIABLE: &str = "XDG_DATA_HOME";

/// The shell of its `plan` agent can write.
const ADAPTER: Adapter = Adapter {
    restraint: Restraint::Nothing,
    commands: &[NAME],
    silent_modes: &["build"],
    ..Adapter::PLAIN
};

struct Opencode;

/// The folder of its sign-in and its sessions.
fn data_folder(env: &Env) -> PathBuf {
    xdg_folder(env, ACCOUNT_VARIABLE, ".local/share")
}

fn xdg_folder(env: &Env, variable: &str, default: &str) -> PathBuf {
    env_path(env, variable).unwrap_or_else(|| in_home(env, default)).join(NAME)
}
