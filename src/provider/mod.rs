//! All that btw knows about each agent CLI: how to launch it, talk to it and read its logs.

pub(crate) mod acp;
mod args;
mod claude;
mod codex;
pub(crate) mod driver;
#[cfg(any(test, fuzzing))]
pub(crate) mod exercise;
mod gemini;
mod launch;
pub(crate) mod log;
mod rpc;
pub(crate) mod terminal;

use std::path::PathBuf;

use serde_json::Value;

pub use launch::Launch;
pub(crate) use launch::{Access, Folders, Model, Resume, Spec, ask_cli};

use crate::meta::{Env, env_path};
use crate::{Error, ErrorKind, Result};

/// The CLIs that can answer a side question. A new provider is a new folder and an entry here.
pub(crate) const PROVIDERS: [&dyn Provider; 3] = [&claude::Claude, &codex::Codex, &gemini::Gemini];

pub(crate) fn named(name: &str) -> Result<&'static dyn Provider> {
    let found = PROVIDERS.into_iter().find(|it| it.facts().name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let known = PROVIDERS.map(|provider| provider.facts().name).join(", ");
        let message =
            format!("btw has no side questions for the provider {name:?}. Use one of: {known}.");
        Error::new(ErrorKind::UnsupportedProvider, message)
    })
}

/// What is fixed about a CLI.
pub(crate) struct Facts {
    /// The provider's name, which is also its command.
    pub name: &'static str,
    /// The npm package that installs it.
    pub package: &'static str,
    /// The variable that names an account's folder.
    pub account_variable: &'static str,
    /// What to tell someone who is not signed in.
    pub sign_in: &'static str,
    /// Prefixes of the variables that pick an account, a gateway or a cloud.
    pub sign_in_variables: &'static [&'static str],
    /// Prefixes of the variables by which a running agent marks its children.
    pub session_variables: &'static [&'static str],
    /// Its permission modes. The first asks before it acts.
    pub modes: &'static [&'static str],
    /// Aliases to offer in a menu of models.
    pub models: &'static [&'static str],
    /// Whether a side session can start as a fork of the chat.
    pub forks: bool,
}

/// What btw takes from a block's `cmd:args`. All else is dropped.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct PaneArgs {
    pub model: Option<String>,
    /// For main turns only.
    pub mode: Option<String>,
    /// Harmless settings that pick where requests go, in the provider's own notation.
    pub routing: Vec<String>,
}

pub(crate) trait Provider: Sync {
    fn facts(&self) -> &'static Facts;

    fn read_args(&self, args: &[&str]) -> PaneArgs;

    /// Fills in `launch` for `spec`, writing any files that it needs. May block.
    fn prepare(
        &self,
        spec: &Spec,
        folders: &Folders,
        launch: &mut Launch,
    ) -> Result<Box<dyn driver::Driver>>;

    /// A number that changes with the sign-in, or with a setting that a launch depends on.
    fn settings_stamp(&self, _spec: &Spec) -> u64 {
        0
    }

    fn logs(&self) -> Option<&dyn log::Logs> {
        None
    }
}

/// Whether a variable helps this CLI reach its model, rather than describing an agent or a task.
pub(crate) fn is_sign_in_variable(facts: &Facts, name: &str) -> bool {
    const ANY_CLI: [&str; 5] = ["_API_KEY", "_BASE_URL", "_PROXY", "_CA_CERTS", "SSL_CERT_FILE"];
    let name = name.to_uppercase();
    facts.sign_in_variables.iter().any(|prefix| name.starts_with(prefix))
        || ANY_CLI.iter().any(|suffix| name.ends_with(suffix))
}

/// `name` inside the user's home.
fn in_home(env: &Env, name: &str) -> PathBuf {
    env_path(env, "HOME").or_else(std::env::home_dir).unwrap_or_default().join(name)
}

/// A JSON string, or `""` for anything else. Frames reuse keys with other types.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON string that is not empty.
fn some_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// The items of a JSON array, or none for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// The text of a message's content, given as a string or as parts. Images are left out.
fn content_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            let texts: Vec<_> =
                parts.iter().map(content_text).filter(|it| !it.is_empty()).collect();
            texts.join("\n")
        }
        Value::Object(_) => text(&content["text"]).into(),
        _ => text(content).into(),
    }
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
