//! opencode's tools, and the wrappers around what they return.

use serde_json::Value;

use crate::conversation::read::markup;
use crate::conversation::{Action, Call, Outcome};
use crate::json::{items, some_text, text};

/// How the error of a call begins if the user, or a rule of theirs, stopped it.
const REFUSALS: [&str; 2] = ["The user ", "Tool execution aborted"];

pub(super) fn call(tool: &str, input: &Value) -> Call {
    let action = match tool {
        "bash" | "shell" => Action::Run,
        "read" | "grep" | "glob" | "list" => Action::Read,
        "edit" | "write" | "multiedit" | "apply_patch" | "patch" => Action::Edit,
        "task" | "subagent" => Action::Delegate,
        "question" | "plan_exit" => Action::Ask,
        "todowrite" => {
            let todos = items(&input["todos"]).iter();
            return Call::plan(tool, todos.map(|it| (text(&it["status"]), text(&it["content"]))));
        }
        _ => Action::Other,
    };
    Call::new(action, tool, input)
}

/// What the `state` of a call says, if it has ended.
pub(super) fn result(state: &Value) -> Option<(Outcome, String)> {
    if let Some(error) = some_text(&state["error"]) {
        let is_refused = REFUSALS.iter().any(|start| error.starts_with(start));
        return Some((if is_refused { Outcome::Refused } else { Outcome::Failed }, error));
    }
    let (output, metadata) = (state["output"].as_str()?, &state["metadata"]);
    let (outcome, output) = match metadata["exit"].as_i64() {
        Some(0) => (Outcome::Succeeded, output.into()),
        Some(code) => (Outcome::Failed, format!("{}\nExit code {code}", output.trim_end())),
        // A command that was killed has no exit code.
        None if metadata.get("exit").is_some() => {
            let why = markup::inside(output, "shell_metadata").unwrap_or_default();
            let outcome = if why.starts_with("User") { Outcome::Refused } else { Outcome::Failed };
            (outcome, format!("{}\n{why}", markup::without(output, "shell_metadata").trim_end()))
        }
        None if metadata["background"] == true => {
            (Outcome::Detached, report(output).unwrap_or(output.into()))
        }
        // It only repeats the call.
        None if metadata["todos"].is_array() => (Outcome::Succeeded, String::new()),
        None if markup::opening_tag(output) == Some("path") => {
            let content = output.split_once("</type>\n").map_or(output, |(_, rest)| rest);
            (Outcome::Succeeded, markup::unwrapped(content, "content").into())
        }
        None => (Outcome::Succeeded, report(output).unwrap_or(output.into())),
    };
    let files = items(&state["attachments"]).iter().map(placeholder);
    Some((outcome, files.fold(output, |all, file| all + "\n" + &file)))
}

/// What a subagent said, if `text` is its report.
pub(super) fn report(text: &str) -> Option<String> {
    markup::opening_tag(text).filter(|&tag| tag == "task")?;
    let told = ["summary", "task_result", "task_error"].map(|tag| markup::inside(text, tag));
    Some(told.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

pub(super) fn placeholder(file: &Value) -> String {
    match file["filename"].as_str() {
        _ if text(&file["mime"]).starts_with("image/") => "[image]".into(),
        Some(name) => format!("[file {name}]"),
        None => "[file]".into(),
    }
}
