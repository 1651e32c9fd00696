//! The permission profile that keeps Codex's commands to the project.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::settings::{files, read_toml};
use crate::Result;
use crate::agent::{Folders, Spec};
use crate::json::some_text;
use crate::provider::guard::real_path;

const ENV_FILES: [&str; 2] = ["**/.env", "**/.env.*"];
const PROJECT: &str = ":workspace_roots";

/// `executable` is Codex's own, through which it starts each command inside the sandbox.
pub(super) fn profile(spec: &Spec, folders: &Folders, executable: &Path) -> Result<Value> {
    let package = executable.ancestors().nth(2).filter(|it| it.join("codex-path").is_dir());
    let mut filesystem = json!({
        ":minimal": "read",
        package.unwrap_or(executable).to_string_lossy(): "read",
        PROJECT: {".": "read", ENV_FILES[0]: "deny", ENV_FILES[1]: "deny"},
    });
    // A command that the user's exec-policy rules allow would run outside the sandbox. Codex gives
    // that up for a profile that hides a path.
    filesystem[real_path(&folders.secrets())?] = "deny".into();
    for (path, access) in users_entries(spec)? {
        let path = if path == ":project_roots" { PROJECT } else { &path };
        let whole = Map::from_iter([(".".into(), access.clone())]);
        for (inner, _) in access.as_object().unwrap_or(&whole).iter().filter(|it| is_denial(it.1)) {
            match &mut filesystem[path] {
                Value::Object(entries) => drop(entries.insert(inner.clone(), "deny".into())),
                entry if entry == "deny" => {}
                entry if inner == "." => *entry = "deny".into(),
                entry => *entry = json!({inner: "deny"}),
            }
        }
    }
    Ok(json!({"filesystem": filesystem, "network": {"enabled": false}}))
}

fn is_denial(access: &Value) -> bool {
    access == "deny" || access == "none"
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
