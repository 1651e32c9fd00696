//! Gemini CLI.

mod denials;
mod driver;
#[cfg(feature = "host")]
mod fork;
mod home;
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
use crate::agent::{Facts, Keeps};
use crate::meta::{Env, env_path, in_home};

pub(super) const PROVIDER: Provider = Provider {
    name: NAME,
    runner: Some(&Gemini),
    probe: Some(&Gemini),
    adapter: Adapter { driver: driver::open, ..Adapter::PLAIN },
};

const NAME: &str = "gemini";
const ACCOUNT_VARIABLE: &str = "GEMINI_CLI_HOME";

const FACTS: Facts = Facts {
    name: NAME,
    package: "@google/gemini-cli",
    other_packages: &[],
    proved: &["0.72.0"],
    account_variable: ACCOUNT_VARIABLE,
    sign_in: "Run `gemini` and sign in, or check GEMINI_API_KEY",
    sign_in_variables: &[
        "GEMINI_API_",
        "GEMINI_CLI_CUSTOM_HEADERS",
        "GEMINI_CLI_USE_COMPUTE_ADC",
        "GOOGLE_",
        "CODE_ASSIST_",
    ],
    session_variables: &["GEMINI_CLI_IDE_", "GEMINI_SESSION_ID"],
    modes: &["default", "autoEdit", "plan", "yolo"],
    models: &["flash-lite", "flash", "pro"],
    forks: false,
    keeps: Keeps::Nothing,
};

pub(super) struct Gemini;

/// The folder that holds `.gemini`.
fn user_home(env: &Env) -> PathBuf {
    env_path(env, ACCOUNT_VARIABLE).unwrap_or_else(|| in_home(env, ""))
}
