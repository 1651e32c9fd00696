//! Gemini CLI's logs: `.gemini/tmp/<project>/chats/session-<time>-<id>.jsonl`, a journal of
//! messages and of changes to them.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Gemini, user_home};
use crate::json::{content_text, items, some_text, text};
use crate::meta::Env;
use crate::os;
use crate::provider::describe_call;
use crate::provider::log::{self, Listed, Logs, MAX_ROW_BYTES, Reading, Window};
use crate::transcript::{Role, Sink};

const INJECTED: [&str; 2] = ["session_context", "hook_context"];
const SUMMARY_REPLY: &str = "Got it. Thanks for the additional context!";

impl Logs for Gemini {
    fn root(&self, env: &Env) -> PathBuf {
        user_home(env).join(".gemini/tmp")
    }

    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Vec<Listed> {
        let running = std::cell::LazyCell::new(|| os::folders_running("gemini"));
        let mut listed = Vec::new();
        for project in log::children(self.root(env)) {
            let folder = project_root(&project);
            if folders.is_some_and(|folders| folder.as_ref().is_none_or(|it| !folders.contains(it)))
            {
                continue;
            }
            let chats = log::children(project.join("chats"));
            let chats: Vec<_> =
                chats.filter(|path| log::stem(path).starts_with("session-")).collect();
            // Nothing ties a process to its log, so a running Gemini is taken to write the newest.
            let is_running = folder.as_ref().is_some_and(|folder| running.contains(folder));
            let written = |path: &&PathBuf| path.metadata().and_then(|it| it.modified()).ok();
            let live = chats.iter().filter(|_| is_running).max_by_key(written).cloned();
            listed.extend(chats.into_iter().map(|path| Listed {
                id: log::stem(&path).rsplit('-').next().unwrap_or_default().into(),
                folder: folder.clone(),
                live: live.as_ref() == Some(&path),
                path,
            }));
        }
        listed
    }

    fn recognises(&self, row: &Value) -> bool {
        row["projectHash"].is_string() || row["type"] == "gemini"
    }

    fn read(&self, path: &Path, window: Window, sink: &mut dyn Sink) -> io::Result<Reading> {
        let mut journal = Journal::default();
        let mut one_object = false;
        log::rows(path, window, |row| {
            match row.parse() {
                Ok(row) => journal.apply(&row, sink),
                Err(_) => one_object = row.trim() == "{" && journal.messages.is_empty(),
            }
            !one_object
        })?;
        // Older versions wrote one indented object.
        if one_object && path.metadata()?.len() <= 4 * MAX_ROW_BYTES {
            journal.apply(&serde_json::from_reader(BufReader::new(File::open(path)?))?, sink);
        }
        let mut reading = journal.finish();
        reading.folder = path.ancestors().nth(2).and_then(project_root);
        Ok(reading)
    }
}

fn project_root(project: &Path) -> Option<PathBuf> {
    Some(fs::read_to_string(project.join(".project_root")).ok()?.trim().into())
}

struct Message {
    id: u64,
    /// A hash of its text, by which a copy is matched with its original.
    said: u64,
    entries: Range<u32>,
    /// Whether the turn goes on after it, if it is part of one.
    in_progress: Option<bool>,
}

#[derive(Default)]
struct Journal {
    messages: Vec<Message>,
    /// Where each id is in `messages`. A rewind leaves stale places, so check before use.
    places: HashMap<u64, usize>,
    hasher: RandomState,
    /// Where the summary is, while a compaction is being written.
    summary: Option<usize>,
    reading: Reading,
}

impl Journal {
    fn place(&self, id: &Value) -> Option<usize> {
        let id = self.hasher.hash_one(text(id));
        self.places
            .get(&id)
            .copied()
            .filter(|&at| self.messages.get(at).is_some_and(|it| it.id == id))
    }

    fn apply(&mut self, row: &Value, sink: &mut dyn Sink) {
        if let Some(id) = row.get("$rewindTo") {
            self.messages.truncate(self.place(id).unwrap_or(self.messages.len()));
            self.summary = None;
        } else if let Some(patch) = row.get("$patch") {
            self.remove(items(&patch["removeIds"]));
        } else if row["id"].is_string() {
            self.add(row, sink);
        } else {
            let header = row.get("$set").unwrap_or(row);
            self.reading.session = some_text(&header["sessionId"]).or(self.reading.session.take());
            self.reading.subagent |= header["kind"] == "subagent";
            if let Some(messages) = header["messages"].as_array() {
                self.messages.clear();
                for message in messages {
                    self.add(message, sink);
                }
            }
        }
    }

    /// A compaction writes a summary, then copies of the newest messages, and then removes all
    /// the originals. The originals say more, so they stay and the copies go.
    fn remove(&mut self, ids: &[Value]) {
        let places: HashSet<_> = ids.iter().filter_map(|id| self.place(id)).collect();
        let Some(summary) =
            self.summary.take().filter(|&at| at < self.messages.len() && !ids.is_empty())
        else {
            for at in places {
                (self.messages[at].entries, self.messages[at].in_progress) = (0..0, None);
            }
            return;
        };
        let mut searched = summary;
        for copy in self.messages.split_off(summary + 1).into_iter().rev() {
            // A later rewind names the copy.
            if let Some(original) =
                self.messages[..searched].iter().rposition(|it| it.said == copy.said)
            {
                self.messages[original].id = copy.id;
                self.places.insert(copy.id, original);
                searched = original;
            }
        }
    }

    fn add(&mut self, row: &Value, sink: &mut dyn Sink) {
        let said = spoken(&row["content"]);
        let first = sink.next_number();
        let in_progress = match text(&row["type"]) {
            "user" if said.contains("<state_snapshot>") => {
                self.summary = Some(self.messages.len());
                sink.add(Role::Summary, &said);
                None
            }
            // Tool results come again as the user's, with no text.
            "user" if said.is_empty() || log::is_injected(&said, &INJECTED) => None,
            "user" => {
                let typed = Some(spoken(&row["displayContent"])).filter(|it| !it.is_empty());
                sink.add(Role::User, typed.as_ref().unwrap_or(&said));
                Some(true)
            }
            "gemini" if said != SUMMARY_REPLY => {
                self.reading.model = some_text(&row["model"]).or(self.reading.model.take());
                Some(reply(row, &said, sink))
            }
            _ => None,
        };
        let (id, entries) = (self.hasher.hash_one(text(&row["id"])), first..sink.next_number());
        let message = Message { id, said: self.hasher.hash_one(said), entries, in_progress };
        // A message is written again as it grows.
        if let Some(at) = self.place(&row["id"]) {
            self.messages[at] = message;
        } else {
            self.places.insert(id, self.messages.len());
            self.messages.push(message);
        }
    }

    fn finish(mut self) -> Reading {
        for message in self.messages {
            self.reading.extend_branch(message.entries);
            self.reading.in_progress = message.in_progress.unwrap_or(self.reading.in_progress);
        }
        self.reading
    }
}

/// Adds one of the agent's messages, and says whether its turn goes on.
fn reply(row: &Value, said: &str, sink: &mut dyn Sink) -> bool {
    for thought in items(&row["thoughts"]) {
        let thought = format!("{}: {}", text(&thought["subject"]), text(&thought["description"]));
        sink.add(Role::Reasoning, thought.trim_start_matches([':', ' ']));
    }
    if !said.is_empty() {
        sink.add(Role::Assistant, said);
    }
    let calls = items(&row["toolCalls"]);
    for call in calls {
        sink.add(Role::ToolCall, &describe_call(text(&call["name"]), &call["args"]));
        for response in
            items(&call["result"]).iter().map(|part| &part["functionResponse"]["response"])
        {
            match (response["output"].as_str(), response["error"].as_str()) {
                (_, Some(error)) => sink.add(Role::ToolError, error),
                (Some(output), _) => {
                    let output = output.trim_start_matches("<untrusted_context>\n");
                    sink.add(Role::ToolResult, output.trim_end_matches("</untrusted_context>"));
                }
                _ => {}
            }
        }
    }
    calls.last().map_or(said.is_empty(), |call| call["status"] != "cancelled")
}

fn spoken(content: &Value) -> String {
    match content.as_array() {
        Some(parts) => {
            parts.iter().filter(|part| part["thought"] != true).map(content_text).collect()
        }
        None => content_text(content),
    }
}
