//! What btw must know from Codex's own configuration.
//!
//! The server's `config/read` would tell, but its reply holds bearer tokens and MCP servers'
//! keys, and all that a CLI prints goes to a file. So btw reads the files itself, and the driver
//! asks the server afterwards whether any MCP server was missed.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::account_folder;
use crate::agent::Spec;
use crate::json::text;
use crate::{Error, ErrorKind, Result};

/// The keys that pick where requests go.
const ROUTING_KEYS: [&str; 4] =
    ["model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"];

/// Overrides for a thread's `config`.
#[derive(Default)]
pub(super) struct Settings {
    pub disabled_servers: Map<String, Value>,
    /// From the pane's `--profile` and `-c`, which `app-server` does not take.
    pub routing: Map<String, Value>,
    /// Codex retries a request in silence, but announces each retry of a stream.
    pub visible_retries: Map<String, Value>,
}

impl Settings {
    pub fn read(spec: &Spec) -> Result<Self> {
        let mut settings = Self::default();
        for path in layers(spec) {
            let layer = read_toml(&path)?;
            for (name, server) in layer["mcp_servers"].as_object().into_iter().flatten() {
                // Codex skips an untrusted project's layer and rejects a server with no
                // transport, so the override has to be complete by itself.
                let off = settings
                    .disabled_servers
                    .entry(name)
                    .or_insert_with(|| json!({"enabled": false}));
                for (key, nowhere) in [("url", "http://localhost:1"), ("command", "false")] {
                    if server.get(key).is_some() {
                        off[key] = nowhere.into();
                    }
                }
            }
            let name = text(&layer["model_provider"]);
            let provider = &layer["model_providers"][name];
            let tuned = ["request_max_retries", "stream_max_retries"]
                .iter()
                .any(|key| provider.get(key).is_some());
            if provider["base_url"].is_string()
                && !tuned
                && path.parent() == Some(&account_folder(&spec.env))
            {
                settings
                    .visible_retries
                    .insert(format!("model_providers.{name}.request_max_retries"), 0.into());
                settings.visible_retries.retain(|_, _| !name.contains('.'));
            }
        }
        if let Some(path) = profile(spec) {
            if !path.is_file() {
                let message = format!(
                    "the Codex profile {} is missing. Create it, or drop --profile.",
                    path.display()
                );
                return Err(Error::new(ErrorKind::Config, message));
            }
            let profile = read_toml(&path)?;
            let keys = ROUTING_KEYS
                .iter()
                .filter_map(|&key| Some((key.into(), profile.get(key)?.clone())));
            settings.routing.extend(keys);
        }
        for (key, value) in
            spec.args.iter().filter(|it| is_routing(it)).filter_map(|it| it.split_once('='))
        {
            let parsed =
                value.parse::<toml::Value>().ok().and_then(|it| serde_json::to_value(it).ok());
            settings.routing.insert(key.into(), parsed.unwrap_or_else(|| value.into()));
        }
        Ok(settings)
    }
}

/// Whether a `-c key=value` override picks where requests go.
pub(super) fn is_routing(setting: &str) -> bool {
    setting.split(['.', '=']).next().is_some_and(|key| ROUTING_KEYS.contains(&key))
}

/// Every configuration file that may bear on a launch.
pub(super) fn files(spec: &Spec) -> Vec<PathBuf> {
    layers(spec).chain(profile(spec)).collect()
}

fn layers(spec: &Spec) -> impl Iterator<Item = PathBuf> {
    let shared =
        [Path::new("/etc/codex/config.toml").into(), account_folder(&spec.env).join("config.toml")];
    // Codex looks no further up than the repository's root.
    let depth = spec.cwd.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let project =
        spec.cwd.ancestors().take(depth + 1).map(|folder| folder.join(".codex/config.toml"));
    shared.into_iter().chain(project)
}

fn profile(spec: &Spec) -> Option<PathBuf> {
    let name = spec.args.iter().find_map(|arg| arg.strip_prefix("profile="))?;
    Some(account_folder(&spec.env).join(format!("{name}.config.toml")))
}

fn read_toml(path: &Path) -> Result<Value> {
    let Ok(source) = std::fs::read_to_string(path) else { return Ok(Value::Null) };
    // Only the message: the whole error quotes the line, which may hold a key.
    toml::from_str(&source).map_err(|cause: toml::de::Error| {
        let message =
            format!("{} is not valid TOML: {}. Correct it.", path.display(), cause.message());
        Error::new(ErrorKind::Config, message)
    })
}
