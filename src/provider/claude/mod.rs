//! Claude Code.

mod adapter;
mod confine;
mod driver;
#[cfg(feature = "cli")]
mod fork;
mod preview;
mod probe;
#[cfg(feature = "cli")]
mod reader;
mod runner;
mod settings;

use std::path::PathBuf;

use super::Provider;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider = Provider {
    name: NAME,
    #[cfg(feature = "cli")]
    reader: Some(&Claude),
    runner: Some(&Claude),
    probe: Some(&Claude),
    adapter: adapter::ADAPTER,
};

const NAME: &str = "claude";
const ACCOUNT_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

struct Claude;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".claude"))
}
