//! Codex's logs: `sessions/YYYY/MM/DD/rollout-<time>-<thread>[_<rollout>].jsonl`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Codex, account_folder};
use crate::json::{content_text, count, items, some_text, text};
use crate::meta::Env;
use crate::provider::describe_call;
use crate::provider::log::{self, Listed, Logs, Reading, Window};
use crate::transcript::{Role, Sink};

const INJECTED: [&str; 8] = [
    "environment_context",
    "user_instructions",
    "INSTRUCTIONS",
    "turn_aborted",
    "skill",
    "subagent_notification",
    "recommended_plugins",
    "permissions",
];

/// A rewind or a fork starts a new file that builds on an older one. This bounds a loop of them.
const MAX_BASES: usize = 256;
const LOGS_PER_THREAD: usize = 1024;

impl Logs for Codex {
    fn root(&self, env: &Env) -> PathBuf {
        account_folder(env).join("sessions")
    }

    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Vec<Listed> {
        let locks = log::children(account_folder(env).join("thread-writer-locks"));
        let is_held =
            |lock: &PathBuf| File::open(lock).is_ok_and(|it| it.try_lock_shared().is_err());
        let live: Vec<_> = locks.filter(is_held).map(|lock| log::stem(&lock).to_owned()).collect();
        // Only the newest file of a thread is the branch that the user is on.
        let mut newest = HashMap::<String, PathBuf>::new();
        for path in rollouts(&self.root(env)) {
            let kept = newest.entry(thread_id(&path).into()).or_default();
            if path.file_name() > kept.file_name() {
                *kept = path;
            }
        }
        let list = |logs: &[(String, PathBuf)]| -> Vec<_> {
            let listed = logs.iter().filter_map(|(id, path)| {
                let folder = match folders {
                    Some(folders) => Some(folder_of(path).filter(|it| folders.contains(it))?),
                    None => None,
                };
                Some(Listed { live: live.contains(id), id: id.clone(), folder, path: path.clone() })
            });
            listed.collect()
        };
        // Only a log itself names its folder, and opening thousands is most of the time taken.
        let logs: Vec<_> = newest.into_iter().collect();
        std::thread::scope(|scope| {
            let batches: Vec<_> =
                logs.chunks(LOGS_PER_THREAD).map(|batch| scope.spawn(|| list(batch))).collect();
            batches.into_iter().flat_map(|batch| batch.join().unwrap_or_default()).collect()
        })
    }

    fn recognises(&self, row: &Value) -> bool {
        matches!(text(&row["type"]), "session_meta" | "response_item") && row["payload"].is_object()
    }

    fn read(&self, path: &Path, window: Window, sink: &mut dyn Sink) -> io::Result<Reading> {
        let own = header(path);
        let mut files = vec![(path.to_owned(), u64::MAX)];
        let mut base = own["history_base"].clone();
        while let Some(file) = base_file(path, text(&base["thread_id"]))
            && !matches!(window, Window::Tail(_))
            && files.len() < MAX_BASES
        {
            let end = count(&base["end_ordinal_exclusive"]);
            base = header(&file)["history_base"].clone();
            files.push((file, end));
        }
        let mut thread = Thread::default();
        for (file, end) in files.iter().rev() {
            log::rows(file, window, |row| match serde_json::from_str::<Row>(row) {
                Ok(row) if row.ordinal >= *end => false,
                Ok(row) => {
                    thread.add(&row, sink);
                    true
                }
                Err(_) => true,
            })?;
        }
        let mut reading = thread.finish();
        reading.session = some_text(&own["id"]);
        reading.folder = some_text(&own["cwd"]).map(PathBuf::from);
        reading.subagent = own["source"].is_object() && own["source"].get("custom").is_none();
        Ok(reading)
    }
}

fn rollouts(root: &Path) -> impl Iterator<Item = PathBuf> {
    let files =
        log::children(root).flat_map(log::children).flat_map(log::children).flat_map(log::children);
    files.filter(|path| log::is_jsonl(path) && log::stem(path).starts_with("rollout-"))
}

fn thread_id(path: &Path) -> &str {
    let name = log::stem(path).split('_').next().unwrap_or_default();
    name.get("rollout-2000-01-01T00-00-00-".len()..).unwrap_or(name)
}

fn base_file(of: &Path, id: &str) -> Option<PathBuf> {
    let (day, root) = (of.parent().filter(|_| !id.is_empty())?, of.ancestors().nth(4));
    let elsewhere = root.into_iter().filter(|root| root.ends_with("sessions")).flat_map(rollouts);
    log::children(day).chain(elsewhere).find(|path| path != of && log::stem(path).ends_with(id))
}

fn header(path: &Path) -> Value {
    let mut header = Value::Null;
    // A log that cannot be opened has no header, and reading its rows reports why.
    let _ = log::rows(path, Window::Head(4096), |row| {
        let mut row = row.parse::<Value>().unwrap_or_default();
        if row["type"] == "session_meta" {
            header = row["payload"].take();
        }
        header.is_null()
    });
    header
}

/// The header goes on with the whole system prompt, so parsing thousands would be too slow. The
/// folder comes before that.
fn folder_of(path: &Path) -> Option<PathBuf> {
    const KEY: &[u8] = b"\"cwd\":";
    let mut start = [0; 1024];
    let length = File::open(path).ok()?.read(&mut start).ok()?;
    let quick = memchr::memmem::find(&start[..length], KEY).and_then(|at| {
        PathBuf::deserialize(&mut serde_json::Deserializer::from_slice(
            &start[at + KEY.len()..length],
        ))
        .ok()
    });
    quick.or_else(|| some_text(&header(path)["cwd"]).map(PathBuf::from))
}

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(default)]
    ordinal: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    payload: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    turn_id: Option<String>,
    num_turns: usize,
    model: Option<String>,
    message: Option<&'a RawValue>,
}

#[derive(Default)]
struct Thread {
    entries: Vec<u32>,
    /// Where each of the user's turns starts in `entries`, and the checkpoint before it.
    turns: Vec<(usize, Option<String>)>,
    last_reply: String,
    reading: Reading,
}

impl Thread {
    fn add(&mut self, row: &Row, sink: &mut dyn Sink) {
        let first = sink.next_number();
        // Messages come again as `event_msg`, so only response items give entries.
        if row.kind == "response_item" {
            self.item(&row.payload.get().parse().unwrap_or_default(), sink);
        } else if let Ok(event) = serde_json::from_str::<Event>(row.payload.get()) {
            self.event(row.kind, event, sink);
        }
        self.entries.extend(first..sink.next_number());
    }

    fn event(&mut self, row_kind: &str, event: Event, sink: &mut dyn Sink) {
        match (row_kind, event.kind) {
            ("turn_context", _) => self.reading.model = event.model.or(self.reading.model.take()),
            ("compacted", _) => {
                // An encrypted summary has no message, and the earlier rows must do.
                let summary =
                    event.message.and_then(|it| serde_json::from_str::<String>(it.get()).ok());
                let summary = summary.unwrap_or_default();
                // The model's reply to the request for a summary is logged as well.
                if !self.last_reply.is_empty() && summary.ends_with(&self.last_reply) {
                    self.entries.pop();
                    sink.add(Role::Summary, &std::mem::take(&mut self.last_reply));
                } else if !summary.is_empty() {
                    sink.add(Role::Summary, &summary);
                }
            }
            (_, "task_started" | "turn_started") => self.reading.in_progress = true,
            (_, "task_complete" | "turn_complete") => {
                self.reading.in_progress = false;
                self.reading.checkpoint = event.turn_id;
            }
            (_, "turn_aborted") => self.reading.in_progress = false,
            (_, "thread_rolled_back") => {
                let kept = self.turns.len().saturating_sub(event.num_turns);
                if let Some((start, checkpoint)) = self.turns.drain(kept..).next() {
                    self.entries.truncate(start);
                    self.reading.checkpoint = checkpoint;
                    self.last_reply.clear();
                }
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, sink: &mut dyn Sink) {
        self.last_reply.clear();
        match (text(&item["type"]), text(&item["role"])) {
            ("message", "user") => {
                let said = user_text(item);
                if !said.is_empty() {
                    self.turns.push((self.entries.len(), self.reading.checkpoint.clone()));
                    sink.add(Role::User, &said);
                }
            }
            ("message", "assistant") => {
                self.last_reply = content_text(&item["content"]);
                sink.add(Role::Assistant, &self.last_reply);
            }
            ("reasoning", _) => {
                let full = Some(content_text(&item["content"])).filter(|it| !it.is_empty());
                sink.add(Role::Reasoning, &full.unwrap_or_else(|| content_text(&item["summary"])));
            }
            (kind, _) if kind.ends_with("_call_output") => {
                sink.add(Role::ToolResult, &content_text(&item["output"]));
            }
            (kind, _) if kind.ends_with("_call") => {
                let arguments = text(&item["arguments"]).parse::<Value>().ok();
                let input = arguments.as_ref().or(item.get("input")).unwrap_or(&item["action"]);
                sink.add(
                    Role::ToolCall,
                    &describe_call(item["name"].as_str().unwrap_or(kind), input),
                );
                self.reading.in_progress = true;
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Reading {
        for entry in self.entries {
            self.reading.extend_branch(entry..entry + 1);
        }
        self.reading
    }
}

/// Codex injects context in the user's role. Newer logs label each part; older ones only tag it.
fn user_text(item: &Value) -> String {
    let labels = &item["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let typed = items(&item["content"]).iter().enumerate().filter_map(|(at, part)| {
        let said = part["text"].as_str()?;
        let injected = match labels[at].as_str() {
            Some(label) if label != "unknown" => !label.starts_with("user."),
            _ => log::is_injected(said, &INJECTED) || said.starts_with("# AGENTS.md instructions"),
        };
        (!injected).then_some(said)
    });
    typed.collect::<Vec<_>>().join("\n")
}
