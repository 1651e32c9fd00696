//! A block's meta, and the environment that its CLI runs in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Environment variables by name.
pub type Env = BTreeMap<String, String>;

/// Is set for a CLI whose account folder btw has made, so that it is not listed as an agent.
pub(crate) const PRIVATE_ACCOUNT_MARK: &str = "BTW_PRIVATE_ACCOUNT";

/// A variable as a path. Like the CLIs, btw takes an empty one as unset.
pub(crate) fn env_path(env: &Env, name: &str) -> Option<PathBuf> {
    env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `name` inside the user's home.
pub(crate) fn in_home(env: &Env, name: &str) -> PathBuf {
    env_path(env, "HOME").or_else(std::env::home_dir).unwrap_or_default().join(name)
}

/// `path`, with the home folder of `env` in the place of a leading `~`.
pub(crate) fn expand_home(env: &Env, path: &str) -> PathBuf {
    let home = env_path(env, "HOME").unwrap_or_else(|| "/".into());
    std::path::Path::new(path)
        .strip_prefix("~")
        .map_or_else(|_| path.into(), |rest| home.join(rest))
}

/// A block's settings. btw reads `agentProvider`, `cmd`, `cmd:args`, `cmd:cwd` and `cmd:env`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Meta(Map<String, Value>);

impl Meta {
    /// This meta with `key` set, or removed if `value` is null.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => self.0.remove(key),
            value => self.0.insert(key.into(), value),
        };
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub(crate) fn merged(self, changes: Self) -> Self {
        changes.0.into_iter().fold(self, |meta, (key, value)| meta.with(&key, value))
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub(crate) fn provider(&self) -> &str {
        self.text("agentProvider").unwrap_or("claude")
    }

    pub(crate) fn args(&self) -> Vec<&str> {
        match self.get("cmd:args") {
            Some(Value::Array(words)) => words.iter().filter_map(Value::as_str).collect(),
            Some(Value::String(line)) => line.split_whitespace().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn env(&self) -> impl Iterator<Item = (String, String)> {
        let variables = self.get("cmd:env").and_then(Value::as_object).into_iter().flatten();
        variables.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
    }

    /// The block's folder, for a CLI that has `env` beside the block's own variables.
    pub(crate) fn folder(&self, env: &Env) -> PathBuf {
        let env = env.clone().into_iter().chain(self.env()).collect();
        expand_home(&env, self.text("cmd:cwd").unwrap_or("~"))
    }

    /// Whether the block's own agent runs in a container, where btw cannot follow it.
    pub(crate) fn in_container(&self) -> bool {
        self.text("agentMode") == Some("container")
    }
}

impl From<Map<String, Value>> for Meta {
    fn from(keys: Map<String, Value>) -> Self {
        Self(keys)
    }
}
