//! All that btw knows about each agent: how to read its conversations, and how to run its CLI.

mod acp;
mod args;
mod claude;
mod codex;
#[cfg(feature = "host")]
mod configured;
mod copilot;
#[cfg(all(feature = "cli", any(test, fuzzing)))]
pub(crate) mod exercise;
mod gemini;
mod guard;
mod opencode;
mod pi;
pub(crate) mod probe;
mod qwen;
mod rpc;
mod settings;
mod target;

#[cfg(feature = "host")]
pub(crate) use self::configured::Configured;
use crate::agent::Runner;
#[cfg(feature = "cli")]
use crate::conversation::find::{Finder, Locator};
#[cfg(feature = "host")]
use crate::conversation::{Action, Call};
use crate::{Error, ErrorKind, Result};

/// A new provider is a folder beside this file, and an entry here.
pub(crate) const PROVIDERS: &[Provider] = &[
    claude::PROVIDER,
    codex::PROVIDER,
    gemini::PROVIDER,
    pi::PROVIDER,
    opencode::PROVIDER,
    copilot::PROVIDER,
    qwen::PROVIDER,
];

pub(crate) struct Provider {
    pub name: &'static str,
    /// Finds and reads its conversations.
    #[cfg(feature = "cli")]
    pub reader: Option<&'static dyn Locator>,
    /// Starts its CLI, sealed or not.
    pub runner: Option<&'static dyn Runner>,
    /// Runs its CLI against a scripted model. Every runner has one, to prove its seal.
    #[cfg_attr(not(feature = "host"), allow(dead_code, reason = "the bundled host runs proofs"))]
    pub probe: Option<&'static dyn probe::Probe>,
    #[cfg_attr(not(feature = "host"), allow(dead_code, reason = "only chats run a harness"))]
    adapter: acp::Adapter,
}

/// The CLIs that can answer a side question.
pub(crate) fn runners() -> impl Iterator<Item = &'static dyn Runner> {
    PROVIDERS.iter().filter_map(|provider| provider.runner)
}

/// Those of them that can also be the agent of a pane.
#[cfg(feature = "cli")]
pub(crate) fn harnesses() -> impl Iterator<Item = &'static dyn Runner> {
    runners().filter(|runner| runner.facts().is_harness())
}

/// The names of the runners, for a message.
pub(crate) fn runner_names() -> String {
    names(runners())
}

#[cfg(feature = "cli")]
pub(crate) fn harness_names() -> String {
    names(harnesses())
}

fn names(runners: impl Iterator<Item = &'static dyn Runner>) -> String {
    runners.map(|it| it.facts().name).collect::<Vec<_>>().join(", ")
}

#[cfg(feature = "cli")]
pub(crate) fn harness(name: &str) -> Result<&'static dyn Runner> {
    harnesses().find(|it| it.facts().name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known = harness_names();
        let message = format!(
            "there is no harness {name:?}. Use one of {known}, or add [harnesses.{name}] to config.toml."
        );
        Error::new(ErrorKind::UnsupportedProvider, message)
    })
}

pub(crate) fn runner(name: &str) -> Result<&'static dyn Runner> {
    runners().find(|it| it.facts().name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known = runner_names();
        let message = match PROVIDERS.iter().find(|it| it.name.eq_ignore_ascii_case(name)) {
            Some(Provider { name, .. }) => format!(
                "btw reads {name} but cannot seal it, and sends its conversations nowhere else \
                 unasked. Name who answers with --provider, or for good with btw.provider.{name} \
                 in config.toml: one of {known}."
            ),
            None => {
                format!("btw has no side questions for the provider {name:?}. Use one of: {known}.")
            }
        };
        Error::new(ErrorKind::UnsupportedProvider, message)
    })
}

/// Finds the conversations of the accounts that `env` selects.
#[cfg(feature = "cli")]
pub(crate) fn finder(env: &crate::Env) -> Finder {
    Finder::new(PROVIDERS.iter().filter_map(|it| Some((it.name, it.reader?))), env)
}

/// What a call of one of `provider`'s tools does.
#[cfg(feature = "host")]
#[cfg_attr(not(feature = "cli"), expect(unused_variables, reason = "there are no readers"))]
pub(crate) fn call(provider: &str, tool: &str, input: &serde_json::Value) -> Call {
    #[cfg(feature = "cli")]
    if let Some(reader) = PROVIDERS.iter().find(|it| it.name == provider).and_then(|it| it.reader) {
        return reader.call(tool, input);
    }
    Call::new(Action::Other, tool, input)
}
