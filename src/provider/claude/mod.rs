//! Claude Code.

mod adapter;
mod cache;
mod confine;
mod driver;
#[cfg(feature = "host")]
mod fork;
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
use crate::agent::{Facts, Keeps};
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider =
    Provider { name: NAME, runner: Some(&Claude), probe: Some(&Claude), adapter: adapter::ADAPTER };

const NAME: &str = "claude";
const ACCOUNT_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

const CHEAP_MODEL: &str = "haiku";
const READ_TOOLS: [&str; 3] = ["Read", "Grep", "Glob"];

const FACTS: Facts = Facts {
    name: NAME,
    package: "@anthropic-ai/claude-code",
    other_packages: &[],
    proved: &["2.1.358"],
    account_variable: ACCOUNT_VARIABLE,
    sign_in: "Run `claude auth login`, or check ANTHROPIC_API_KEY",
    sign_in_variables: &[
        "ANTHROPIC_",
        "CLAUDE_CODE_OAUTH_",
        "CLAUDE_CODE_USE_",
        "AWS_",
        "CLOUD_ML_",
    ],
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
    ],
    modes: &["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"],
    models: &["haiku", "sonnet", "opus"],
    forks: true,
    keeps: Keeps::Reply,
};

pub(super) struct Claude;

fn account_folder(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ".claude"))
}
