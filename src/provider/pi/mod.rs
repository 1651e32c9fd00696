//! pi.

mod driver;
#[cfg(feature = "host")]
mod fork;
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
use super::settings::read_json;
use crate::Result;
use crate::agent::Spec;
use crate::json::some_text;
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: Some(&Pi), probe: Some(&Pi), adapter: Adapter::PLAIN };

const NAME: &str = "pi";
const ACCOUNT_VARIABLE: &str = "PI_CODING_AGENT_DIR";

const READ_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];

pub(super) struct Pi;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".pi/agent"))
}

fn own_file(spec: &Spec, name: &str) -> PathBuf {
    spec.cwd.join(account_folder(&spec.env)).join(name)
}

fn default_model(spec: &Spec) -> Result<Option<String>> {
    let settings = read_json(&own_file(spec, "settings.json"))?;
    let named = some_text(&settings["defaultProvider"]).zip(some_text(&settings["defaultModel"]));
    Ok(named.map(|(provider, model)| format!("{provider}/{model}")))
}
