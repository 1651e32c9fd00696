//! Where Codex's logs are, and what can be told of one without reading it.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::conversation::read::{Extent, Reach, Store, log};
use crate::json::some_text;
use crate::meta::Env;
use crate::provider::codex::account_folder;

pub(super) fn root(env: &Env) -> PathBuf {
    account_folder(env).join("sessions")
}

/// Every log, newest first. A day's folder is opened only when it is reached.
pub(super) fn rollouts(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    days(root).flat_map(|day| rollouts_of(&day))
}

/// The folder of each day, newest first.
pub(super) fn days(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    descending(root).into_iter().flat_map(descending).flat_map(descending)
}

pub(super) fn rollouts_of(day: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    descending(day).into_iter().filter(|path| {
        (log::is_jsonl(path) || log::is_compressed(path)) && log::stem(path).starts_with("rollout-")
    })
}

fn descending(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut children: Vec<_> = log::children(folder).collect();
    // Comparing paths by their components would take longer than listing them.
    children.sort_unstable_by(|a, b| b.as_os_str().cmp(a.as_os_str()));
    children
}

pub(super) fn thread_id(path: &Path) -> &str {
    let name = log::stem(path).split('_').next().unwrap_or_default();
    name.get("rollout-2000-01-01T00-00-00-".len()..).unwrap_or(name)
}

/// Empty for a thread's first log. It sorts by time, which the local time in a name may not.
pub(super) fn rewind_id(path: &Path) -> &str {
    log::stem(path).split_once('_').map_or("", |(_, id)| id)
}

/// The logs of the thread that the one at `path` belongs to, oldest first.
pub(super) fn of_same_thread(path: &Path) -> Vec<PathBuf> {
    let root = root_above(path);
    let beside = path.parent().filter(|_| root.is_none()).map(PathBuf::from);
    let mut logs = Vec::new();
    for day in root.into_iter().flat_map(days).chain(beside) {
        logs.extend(rollouts_of(&day).filter(|it| thread_id(it) == thread_id(path)));
        if logs.iter().any(|it| rewind_id(it).is_empty()) {
            break;
        }
    }
    logs.sort_by(|a, b| (rewind_id(a), a).cmp(&(rewind_id(b), b)));
    // A log is there twice while it is being compressed.
    logs.dedup_by(|a, b| rewind_id(a) == rewind_id(b));
    logs
}

fn root_above(path: &Path) -> Option<&Path> {
    path.ancestors().nth(4).filter(|root| root.ends_with("sessions"))
}

/// The log with the id `id`, on which the one at `path` builds.
pub(super) fn base_of(path: &Path, id: &str) -> Option<PathBuf> {
    let day = path.parent().filter(|_| !id.is_empty())?;
    let elsewhere = root_above(path).into_iter().flat_map(rollouts);
    log::children(day).chain(elsewhere).find(|it| it != path && log::stem(it).ends_with(id))
}

/// A subagent that is at work has one of the newest logs.
pub(super) fn subagent_logs(parent: Store) -> Vec<PathBuf> {
    const SEARCHED: usize = 64;
    let newest = rollouts(&root(parent.env)).take(SEARCHED);
    let is_child = |path: &PathBuf| {
        header(path)["source"]["subagent"]["thread_spawn"]["parent_thread_id"] == parent.id
    };
    newest.filter(is_child).collect()
}

/// The name of each thread that has one, by its id.
pub(super) fn names(env: &Env) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct Naming {
        id: String,
        thread_name: String,
    }
    let mut names = HashMap::new();
    // There is no index until a thread has been named.
    let _ = log::rows(&account_folder(env).join("session_index.jsonl"), Extent::All, |row| {
        names.extend(serde_json::from_str::<Naming>(row).map(|it| (it.id, it.thread_name)));
        true
    });
    names.retain(|_, name| !name.trim().is_empty());
    names
}

pub(super) fn header(path: &Path) -> Value {
    let mut header = Value::Null;
    // A log that cannot be opened has no header, and reading its rows reports why.
    let _ = log::rows(path, Extent::Opening(Reach::Near), |row| {
        let mut row = row.parse::<Value>().unwrap_or_default();
        if row["type"] == "session_meta" && row["payload"].is_object() {
            header = row["payload"].take();
        }
        header.is_null()
    });
    header
}

/// The header goes on with the whole system prompt, so parsing thousands would be too slow. The
/// folder comes before that.
pub(super) fn folder_of(path: &Path) -> Option<PathBuf> {
    const KEY: &[u8] = b"\"cwd\":";
    let mut start = [0; 1024];
    let length = log::open_at_once(path).ok()?.read(&mut start).ok()?;
    let at = memchr::memmem::find(&start[..length], KEY).filter(|_| !log::is_compressed(path));
    let quick = at.and_then(|at| {
        let mut rest = serde_json::Deserializer::from_slice(&start[at + KEY.len()..length]);
        PathBuf::deserialize(&mut rest).ok()
    });
    quick.or_else(|| some_text(&header(path)["cwd"]).map(PathBuf::from))
}
