//! Gemini CLI.

mod denials;
mod driver;
#[cfg(feature = "cli")]
mod fork;
mod home;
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
    reader: Some(&Gemini),
    runner: Some(&Gemini),
    probe: Some(&Gemini),
    adapter: Adapter { driver: driver::open, ..Adapter::PLAIN },
};

const NAME: &str = "gemini";
const ACCOUNT_VARIABLE: &str = "GEMINI_CLI_HOME";

struct Gemini;

/// The folder that holds `.gemini`.
fn user_home(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ""))
}
