//! opencode.

mod denials;
mod driver;
#[cfg(feature = "host")]
mod fork;
#[cfg(feature = "host")]
mod permission;
mod probe;
#[cfg(feature = "host")]
mod reader;
mod rehearsal;
mod route;
mod runner;
mod settings;

use std::path::PathBuf;

use serde_json::Value;

use super::Provider;
use super::acp::{Adapter, Restraint};
use crate::json::items;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: Some(&Opencode), probe: Some(&Opencode), adapter: ADAPTER };

const NAME: &str = "opencode";
const ACCOUNT_VARIABLE: &str = "XDG_DATA_HOME";

/// The shell of its `plan` agent can write.
const ADAPTER: Adapter = Adapter {
    restraint: Restraint::Nothing,
    commands: &[NAME],
    silent_modes: &["build"],
    ..Adapter::PLAIN
};

pub(super) struct Opencode;

/// The folder of its sign-in and its sessions.
fn data_folder(env: &Env) -> PathBuf {
    xdg_folder(env, ACCOUNT_VARIABLE, ".local/share")
}

fn xdg_folder(env: &Env, variable: &str, default: &str) -> PathBuf {
    env_path(env, variable).unwrap_or_else(|| in_home(env, default)).join(NAME)
}

/// The config option `id` in the `result` of a call.
fn option<'a>(result: &'a Value, id: &str) -> Option<&'a Value> {
    items(&result["configOptions"]).iter().find(|option| option["id"] == id)
}
