//! Codex.

mod catalog;
pub(super) mod driver;
mod log;
mod runner;
mod settings;

use std::path::PathBuf;

use super::Provider;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, reader: Some(&Codex), runner: Some(&Codex) };

const NAME: &str = "codex";
const ACCOUNT_VARIABLE: &str = "CODEX_HOME";

struct Codex;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".codex"))
}
