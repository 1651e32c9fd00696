//! The permission profile that keeps Codex's commands to the project.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::settings::files;
use crate::agent::{Folders, Spec};
use crate::json::some_text;
use crate::meta::in_home;
use crate::provider::guard::real_path;
use crate::provider::settings::read_toml;
use crate::{Error, ErrorKind, Result};

const ENV_FILES: [&str; 3] = ["**/.env", "**/.env.*", "**/.env/**"];

/// `executable` is Codex's own, through which it starts each command inside the sandbox.
pub(super) fn profile(spec: &Spec, folders: &Folders, executable: &Path) -> Result<Value> {
    let package = executable.ancestors().nth(2).filter(|it| it.join("codex-path").is_dir());
    let package = package.unwrap_or(executable);
    let root = spec.cwd.as_path();
    let mut filesystem =
        json!({":minimal": "read", package.to_string_lossy(): "read", plain(root)?: "read"});
    // A command that the user's exec-policy rules allow would run outside the sandbox. Codex gives
    // that up for a profile that hides a path.
    let mut denied = vec![real_path(&folders.secrets())?.into()];
    denied.extend(ENV_FILES.map(|pattern| root.join(pattern)));
    denied.extend(users_denials(spec, root)?);
    // Their profile lifts such a denial for the project. Here it would stop every command.
    denied.retain(|it| it == root || !root.starts_with(it) && !package.starts_with(it));
    for mut path in denied {
        // The sandbox cannot hide a file inside a folder that it hides.
        if path.starts_with(root) && holds_env_file(&path) {
            path.push("**");
        }
        filesystem[&*path.to_string_lossy()] = "deny".into();
    }
    Ok(json!({"filesystem": filesystem, "network": {"enabled": false}}))
}

fn plain(root: &Path) -> Result<&str> {
    root.to_str().filter(|it| !it.contains(['*', '?', '[', ']', '{', '}'])).ok_or_else(|| {
        let message = format!(
            "Codex takes the path {} for a pattern, so btw cannot keep its reading to that \
             folder. Have another CLI answer, or ask without reading files.",
            root.display()
        );
        Error::new(ErrorKind::Config, message)
    })
}

fn holds_env_file(folder: &Path) -> bool {
    std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        entry.file_name().to_string_lossy().starts_with(".env")
            || entry.file_type().is_ok_and(|it| it.is_dir()) && holds_env_file(&entry.path())
    })
}

/// The paths and patterns that the user's profiles deny, for a project at `root`.
fn users_denials(spec: &Spec, root: &Path) -> Result<Vec<PathBuf>> {
    let mut denied = Vec::new();
    for (key, access) in users_entries(spec)? {
        let base = match key.strip_prefix('~') {
            Some(inner) => in_home(&spec.env, inner.trim_start_matches('/')),
            None if [":workspace_roots", ":project_roots"].contains(&key.as_str()) => root.into(),
            None if key.starts_with(':') => continue,
            None => root.join(key),
        };
        let whole = Map::from_iter([(".".into(), access.clone())]);
        for (inner, access) in access.as_object().unwrap_or(&whole) {
            if access == "deny" || access == "none" {
                let path: PathBuf = base.join(inner).components().collect();
                denied.push(path.canonicalize().unwrap_or(path));
            }
        }
    }
    Ok(denied)
}

/// The file-system entries of each profile that a config file selects, and of those it extends.
fn users_entries(spec: &Spec) -> Result<Vec<(String, Value)>> {
    let layers = files(spec).iter().map(|path| read_toml(path)).collect::<Result<Vec<_>>>()?;
    let mut names: Vec<_> =
        layers.iter().filter_map(|layer| some_text(&layer["default_permissions"])).collect();
    let (mut entries, mut next) = (Vec::new(), 0);
    while let Some(name) = names.get(next).cloned() {
        for profile in layers.iter().map(|layer| &layer["permissions"][&name]) {
            names.extend(some_text(&profile["extends"]).filter(|it| !names.contains(it)));
            entries.extend(profile["filesystem"].as_object().cloned().into_iter().flatten());
        }
        next += 1;
    }
    Ok(entries)
}
