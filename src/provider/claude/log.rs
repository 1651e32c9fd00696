//! Claude Code's logs: `projects/<folder slug>/<session>.jsonl`, whose rows form a tree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{Claude, account_folder};
use crate::json::{content_text, items, some_text, text};
use crate::meta::Env;
use crate::os;
use crate::provider::describe_call;
use crate::provider::log::{self, Listed, Logs, Reading, Window};
use crate::transcript::{Role, Sink};

/// Claude cuts a longer slug here and adds a hash.
const MAX_SLUG_BYTES: usize = 200;

const INJECTED: [&str; 7] = [
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "command-name",
    "command-message",
    "ide_opened_file",
    "task-notification",
];

impl Logs for Claude {
    fn root(&self, env: &Env) -> PathBuf {
        account_folder(env).join("projects")
    }

    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Vec<Listed> {
        let live = live_sessions(env);
        let mut listed = Vec::new();
        let slugs: Vec<_> = folders.into_iter().flatten().map(|it| (slug(it), it)).collect();
        for project in log::children(self.root(env)) {
            let name = log::stem(&project);
            let named = |slug: &str| {
                name == slug || (slug.len() == MAX_SLUG_BYTES && name.starts_with(slug))
            };
            let folder = slugs.iter().find(|(slug, _)| named(slug)).map(|&(_, folder)| folder);
            if folders.is_some() && folder.is_none() {
                continue;
            }
            for path in log::children(&project).filter(|path| log::is_jsonl(path)) {
                let id = log::stem(&path).to_owned();
                if !id.starts_with("agent-") {
                    listed.push(Listed {
                        live: live.contains(&id),
                        id,
                        folder: folder.cloned(),
                        path,
                    });
                }
            }
        }
        listed
    }

    fn recognises(&self, row: &Value) -> bool {
        row["uuid"].is_string() && row["message"].is_object()
    }

    fn read(&self, path: &Path, window: Window, sink: &mut dyn Sink) -> io::Result<Reading> {
        let mut tree = Tree::default();
        log::rows(path, window, |row| {
            // Most of a log is copies of requests, which are not worth parsing.
            if !row.starts_with(r#"{"type":"api-request"#)
                && let Ok(row) = serde_json::from_str(row)
            {
                tree.add(&row, sink);
            }
            true
        })?;
        Ok(tree.finish())
    }
}

fn slug(folder: &Path) -> String {
    let units = folder.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let keep =
        |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    units.into_iter().map(keep).take(MAX_SLUG_BYTES).collect()
}

fn live_sessions(env: &Env) -> Vec<String> {
    let registered = log::children(account_folder(env).join("sessions"));
    let running = registered.filter(|path| log::stem(path).parse().is_ok_and(os::is_running));
    let entries =
        running.filter_map(|path| std::fs::read_to_string(path).ok()?.parse::<Value>().ok());
    entries.filter_map(|entry| some_text(&entry["sessionId"])).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    uuid: Option<&'a str>,
    parent_uuid: Option<&'a str>,
    /// Joins the rows after a compaction to those before it.
    logical_parent_uuid: Option<&'a str>,
    leaf_uuid: Option<&'a str>,
    explicit: Option<bool>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    session_id: Option<&'a str>,
    #[serde(borrow)]
    cwd: Cow<'a, str>,
    message: Value,
    attachment: Option<&'a RawValue>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Prompt,
    /// A reply that calls no tool, so the turn may end here.
    Reply,
    Working,
    /// The user interrupted, or the API failed.
    Stopped,
    Other,
}

struct Node {
    parent: Option<u32>,
    entries: Range<u32>,
    step: Step,
    /// Parallel tool calls fork the tree, yet all belong to the branch that their message is on.
    goes_with_parent: bool,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    /// Keyed by a hash of the id, since a long log has millions.
    by_id: HashMap<u64, u32>,
    hasher: RandomState,
    replies: Vec<(u32, Uuid)>,
    leaf: Option<u32>,
    last_message_id: String,
    has_sidechain: bool,
    reading: Reading,
}

impl Tree {
    fn find(&self, id: Option<&str>) -> Option<u32> {
        self.by_id.get(&self.hasher.hash_one(id?)).copied()
    }

    fn add(&mut self, row: &Row, sink: &mut dyn Sink) {
        if row.kind == "last-prompt" && row.explicit == Some(true) {
            self.leaf = self.find(row.leaf_uuid).or(self.leaf);
        }
        self.has_sidechain |= row.is_sidechain == Some(true);
        let Some(id) = row.uuid.filter(|_| row.is_sidechain != Some(true)) else { return };
        let Ok(number) = u32::try_from(self.nodes.len()) else { return };
        let first = sink.next_number();
        let step = match &*row.kind {
            "user" => user(row, sink),
            "assistant" => assistant(row, sink),
            _ => queued_prompt(row, sink),
        };
        let entries = first..sink.next_number();
        if let Some(rewritten) = self.find(Some(id)) {
            self.nodes[rewritten as usize].entries = entries;
            return;
        }
        let named = row.parent_uuid.or(row.logical_parent_uuid);
        // A parent that was lost to damage was most likely the row before.
        let parent = named.and_then(|_| self.find(named).or(number.checked_sub(1)));
        let mut goes_with_parent = row.kind == "user" && step == Step::Working;
        if row.kind == "assistant" {
            let message_id = text(&row.message["id"]);
            goes_with_parent = !message_id.is_empty() && message_id == self.last_message_id;
            message_id.clone_into(&mut self.last_message_id);
            if let Some(model) = some_text(&row.message["model"]).filter(|it| it != "<synthetic>") {
                self.reading.model = Some(model);
            }
        }
        if self.reading.session.is_none() {
            self.reading.session = row.session_id.map(String::from);
            self.reading.folder = (!row.cwd.is_empty()).then(|| PathBuf::from(&*row.cwd));
        }
        if step == Step::Reply {
            self.replies.extend(Uuid::try_parse(id).map(|id| (number, id)));
        }
        if row.message.is_object() || !entries.is_empty() {
            self.leaf = Some(number);
        }
        self.by_id.insert(self.hasher.hash_one(id), number);
        self.nodes.push(Node { parent, entries, step, goes_with_parent });
    }

    fn finish(self) -> Reading {
        let Self { nodes, replies, mut reading, .. } = self;
        let mut on_branch = vec![false; nodes.len()];
        for number in std::iter::successors(self.leaf, |&number| nodes[number as usize].parent) {
            on_branch[number as usize] = true;
        }
        let (mut finished, mut reply) = (None, None);
        for (node, number) in nodes.iter().zip(0_u32..) {
            on_branch[number as usize] |=
                node.goes_with_parent && node.parent.is_some_and(|it| on_branch[it as usize]);
            if !on_branch[number as usize] {
                continue;
            }
            reading.extend_branch(node.entries.clone());
            match node.step {
                Step::Other => continue,
                Step::Prompt => finished = reply.take().or(finished),
                Step::Reply => reply = Some(number),
                Step::Working | Step::Stopped => reply = None,
            }
            reading.in_progress = matches!(node.step, Step::Prompt | Step::Working);
        }
        let finished = reply.or(finished);
        let checkpoint = replies.iter().rfind(|(number, _)| Some(*number) == finished);
        reading.checkpoint = checkpoint.map(|(_, id)| id.to_string());
        reading.subagent = self.has_sidechain && nodes.is_empty();
        reading
    }
}

fn user(row: &Row, sink: &mut dyn Sink) -> Step {
    let content = &row.message["content"];
    if row.is_compact_summary == Some(true) {
        sink.add(Role::Summary, &content_text(content));
    }
    if row.is_compact_summary == Some(true) || row.is_meta == Some(true) {
        return Step::Other;
    }
    let mut step = Step::Other;
    for block in content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice) {
        if block["type"] == "tool_result" {
            let role = if block["is_error"] == true { Role::ToolError } else { Role::ToolResult };
            sink.add(role, &without_reminders(content_text(&block["content"])));
            step = Step::Working;
            continue;
        }
        let said = without_reminders(content_text(block));
        let said = command_with_arguments(&said).unwrap_or(said);
        if said.starts_with("[Request interrupted") {
            sink.add(Role::Text, &said);
            step = Step::Stopped;
        } else if !said.trim().is_empty() && !log::is_injected(&said, &INJECTED) {
            sink.add(Role::User, said.trim_start());
            step = if step == Step::Working { step } else { Step::Prompt };
        }
    }
    step
}

fn assistant(row: &Row, sink: &mut dyn Sink) -> Step {
    if row.is_api_error_message == Some(true) {
        return Step::Stopped;
    }
    let content = &row.message["content"];
    let mut working = row.message["stop_reason"] == "tool_use";
    if let Some(said) = content.as_str() {
        sink.add(Role::Assistant, said);
    }
    for block in items(content) {
        let kind = text(&block["type"]);
        working |= kind == "tool_use";
        match kind {
            "text" => sink.add(Role::Assistant, text(&block["text"])),
            "thinking" => sink.add(Role::Reasoning, text(&block["thinking"])),
            "tool_use" | "server_tool_use" => {
                sink.add(Role::ToolCall, &describe_call(text(&block["name"]), &block["input"]));
            }
            _ => {}
        }
    }
    if working { Step::Working } else { Step::Reply }
}

/// What the user types while a turn runs is logged as an attachment.
fn queued_prompt(row: &Row, sink: &mut dyn Sink) -> Step {
    let attachment =
        row.attachment.map(RawValue::get).filter(|it| it.contains("\"queued_command\""));
    let attachment = attachment.and_then(|it| it.parse::<Value>().ok()).unwrap_or_default();
    let said = content_text(&attachment["prompt"]);
    if !said.is_empty() && !log::is_injected(&said, &INJECTED) {
        sink.add(Role::User, &said);
    }
    Step::Other
}

/// A slash command that carries the user's own words, as it was typed.
fn command_with_arguments(said: &str) -> Option<String> {
    let inside = |tag: &str| {
        Some(said.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
    };
    let arguments = said.starts_with("<command-").then(|| inside("command-args"))??;
    (!arguments.is_empty()).then_some(format!("{} {arguments}", inside("command-name")?))
}

fn without_reminders(said: String) -> String {
    if !said.contains("<system-reminder>") {
        return said;
    }
    let mut pieces = said.split("<system-reminder>");
    let before = pieces.next().into_iter();
    before
        .chain(pieces.map(|it| it.split_once("</system-reminder>").map_or(it, |(_, after)| after)))
        .collect()
}
