//! pi.

mod driver;
#[cfg(feature = "cli")]
pub(super) mod fork;
#[cfg(feature = "cli")]
mod permission;
mod probe;
#[cfg(feature = "cli")]
mod reader;
mod runner;

use std::path::PathBuf;

use super::Provider;
use super::acp::Adapter;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider = Provider {
    name: NAME,
    #[cfg(feature = "cli")]
    reader: Some(&Pi),
    runner: Some(&Pi),
    probe: Some(&Pi),
    adapter: Adapter::PLAIN,
};

const NAME: &str = "pi";
const ACCOUNT_VARIABLE: &str = "PI_CODING_AGENT_DIR";

struct Pi;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".pi/agent"))
}
