//! Codex's logs: `sessions/YYYY/MM/DD/rollout-<time>-<thread>[_<rollout>].jsonl[.zst]`.

mod daemon;
mod files;
mod injected;
mod running;
mod script;
mod thread;
mod tools;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::thread::{Row, Thread};
use super::Codex;
use crate::Result;
use crate::conversation::Call;
use crate::conversation::find::{Listed, Locator, Machine, Presence, Signs};
use crate::conversation::read::{Extent, Findings, Reader, Recorder, Store, log};
use crate::json::{count, some_text, text};
use crate::meta::Env;

/// A rewind or a fork starts a new file that builds on an older one. This bounds a loop of them.
const MAX_BASES: usize = 256;
const LOGS_PER_THREAD: usize = 1024;

impl Reader for Codex {
    fn recognises(&self, row: &Value) -> bool {
        matches!(text(&row["type"]), "session_meta" | "response_item") && row["payload"].is_object()
    }

    fn read(&self, store: Store, extent: Extent, recorder: &mut Recorder) -> io::Result<Findings> {
        let own = files::header(store.path);
        let mut files = vec![(store.path.to_owned(), u64::MAX)];
        let mut base = own["history_base"].clone();
        let needs_bases = !matches!(extent, Extent::Recent(_)) || extent.covers(store.path);
        while let Some(file) = files::base_of(store.path, text(&base["thread_id"]))
            && needs_bases
            && files.len() < MAX_BASES
        {
            let end = count(&base["end_ordinal_exclusive"]);
            base = files::header(&file)["history_base"].clone();
            files.push((file, end));
        }
        let mut thread = Thread::default();
        // A subagent's log opens with a copy of its parent's history.
        let start = count(&own["subagent_history_start_ordinal"]);
        for (file, end) in files.iter().rev() {
            log::rows(file, extent, |row| match serde_json::from_str::<Row>(row) {
                Ok(row) if row.ordinal >= *end => false,
                Ok(row) if row.ordinal >= start => {
                    thread.add(&row, recorder);
                    true
                }
                _ => true,
            })?;
        }
        let mut findings = thread.finish();
        findings.id = some_text(&own["id"]);
        findings.folder = some_text(&own["cwd"]).map(PathBuf::from);
        findings.route = findings.route.or(some_text(&own["model_provider"]));
        findings.is_subagent = own["source"].is_object() && own["source"].get("custom").is_none();
        Ok(findings)
    }

    fn latest_route(&self, path: &Path) -> Option<String> {
        log::find_last(path, "thread_settings_applied", |row| thread::route(&row["payload"]))
    }

    fn subagents(&self, store: Store) -> Vec<PathBuf> {
        files::subagent_logs(store)
    }

    fn call(&self, tool: &str, input: &Value) -> Call {
        tools::call(tool, input)
    }
}

impl Locator for Codex {
    fn roots(&self, env: &Env) -> Vec<PathBuf> {
        vec![files::root(env)]
    }

    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Result<Vec<Listed>> {
        // Only the newest file of a thread is the branch that the user is on.
        let mut newest = HashMap::<String, PathBuf>::new();
        for path in files::rollouts(&files::root(env)) {
            newest.entry(files::thread_id(&path).into()).or_insert(path);
        }
        let names = files::names(env);
        let list = |logs: &[(String, PathBuf)]| -> Vec<_> {
            let listed = logs.iter().filter_map(|(id, path)| {
                let folder = match folders {
                    Some(folders) => {
                        Some(files::folder_of(path).filter(|it| folders.contains(it))?)
                    }
                    None => None,
                };
                Some(Listed {
                    title: names.get(id).cloned(),
                    ..Listed::new(path.clone(), id, folder)
                })
            });
            listed.collect()
        };
        // Only a log itself names its folder, and opening thousands is most of the time taken.
        let logs: Vec<_> = newest.into_iter().collect();
        Ok(std::thread::scope(|scope| {
            let batches: Vec<_> =
                logs.chunks(LOGS_PER_THREAD).map(|batch| scope.spawn(|| list(batch))).collect();
            batches.into_iter().flat_map(|batch| batch.join().unwrap_or_default()).collect()
        }))
    }

    fn running(&self, machine: &Machine) -> Result<Vec<Presence>> {
        Ok(running::threads(machine))
    }

    fn signs(&self) -> Signs {
        Signs {
            account_variable: super::ACCOUNT_VARIABLE,
            shell_variable: Some("CODEX_THREAD_ID"),
            headless_args: &running::HEADLESS,
        }
    }
}
