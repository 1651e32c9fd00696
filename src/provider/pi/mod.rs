//! pi.

mod driver;
#[cfg(feature = "host")]
pub(super) mod fork;
#[cfg(feature = "host")]
mod permission;
mod probe;
#[cfg(feature = "host")]
mod reader;
mod route;
mod runner;

use std::path::PathBuf;

use super::Provider;
use super::acp::Adapter;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider = Provider {
    name: NAME,
    #[cfg(feature = "host")]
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
