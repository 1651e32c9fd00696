//! All that btw knows about each agent: how to read its conversations, and how to run its CLI.

mod acp;
mod args;
mod claude;
mod codex;
mod configured;
#[cfg(any(test, fuzzing))]
pub(crate) mod exercise;
mod gemini;
pub(crate) mod log;
mod opencode;
pub(crate) mod probe;
mod rpc;
pub(crate) mod terminal;

use serde_json::Value;

pub(crate) use self::configured::Configured;
use crate::agent::Runner;
use crate::{Error, ErrorKind, Result};

/// A new provider is a folder beside this file, and an entry here.
pub(crate) const PROVIDERS: &[Provider] =
    &[claude::PROVIDER, codex::PROVIDER, gemini::PROVIDER, opencode::PROVIDER];

pub(crate) struct Provider {
    pub name: &'static str,
    /// Finds and reads its conversations.
    pub reader: Option<&'static dyn log::Logs>,
    /// Starts its CLI, sealed or not.
    pub runner: Option<&'static dyn Runner>,
    /// Runs its CLI against a scripted model. Every runner has one, to prove its seal.
    #[cfg_attr(not(feature = "host"), allow(dead_code))]
    pub probe: Option<&'static dyn probe::Probe>,
    adapter: acp::Adapter,
}

/// The CLIs that can answer a side question.
pub(crate) fn runners() -> impl Iterator<Item = &'static dyn Runner> {
    PROVIDERS.iter().filter_map(|provider| provider.runner)
}

/// The names of those CLIs, for a message.
pub(crate) fn runner_names() -> String {
    runners().map(|it| it.facts().name).collect::<Vec<_>>().join(", ")
}

pub(crate) fn runner(name: &str) -> Result<&'static dyn Runner> {
    runners().find(|it| it.facts().name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known = runner_names();
        let message =
            format!("btw has no side questions for the provider {name:?}. Use one of: {known}.");
        Error::new(ErrorKind::UnsupportedProvider, message)
    })
}

/// A tool call as a transcript shows it. Strings lose their JSON escapes, so that code in them
/// reads and matches as it was written.
pub(crate) fn describe_call(tool: &str, input: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match input {
        Value::Null => tool.into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}={}", plain(value)));
            [tool.into()].into_iter().chain(fields).collect::<Vec<_>>().join(" ")
        }
        _ => format!("{tool} {}", plain(input)),
    }
}
