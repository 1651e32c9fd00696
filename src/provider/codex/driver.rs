//! The `codex app-server` protocol.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::preview;
use super::runner::READ_ONLY_PROFILE;
use crate::agent::driver::{
    Driver, Effects, Failure, Permission, Ready, Remedy, Signal, api_error,
};
use crate::agent::{Access, Resume};
use crate::json::{content_text, count, items, some_text, text};
use crate::preview::Preview;
use crate::provider::rpc::{self, Incoming, Rpc};
use crate::{AgentEvent, Error, ErrorKind, Tokens};

/// Ends the commands that Codex keeps running after their turn was interrupted.
const END_COMMANDS: &str = "thread/backgroundTerminals/clean";

pub(super) struct AppServer {
    rpc: Rpc,
    access: Access,
    resume: Resume,
    /// The parameters that open the thread.
    thread: Value,
    /// The version that the cached catalog was made for.
    expected_version: Option<String>,
    thread_id: String,
    ready: Ready,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    id: String,
    /// Messages whose text came as deltas, and will come again whole.
    streamed: HashSet<String>,
    tokens: Tokens,
    /// The file changes that have not ended, by item.
    changes: HashMap<String, Preview>,
}

impl AppServer {
    pub fn new(
        access: Access,
        resume: Resume,
        thread: Value,
        expected_version: Option<String>,
    ) -> Self {
        Self {
            rpc: Rpc::default(),
            access,
            resume,
            thread,
            expected_version,
            thread_id: String::new(),
            ready: Ready::default(),
            turn: Turn::default(),
        }
    }

    fn reply(&mut self, method: &str, result: &Value, out: &mut Effects) {
        match method {
            "initialize" => {
                let version = text(&result["userAgent"]).split(['/', ' ']).nth(1);
                if self
                    .expected_version
                    .as_deref()
                    .is_some_and(|expected| Some(expected) != version)
                {
                    let error = Error::new(ErrorKind::CliUnsupported, "its version has changed");
                    return out
                        .signal(Signal::Failed(Failure { error, remedy: Some(Remedy::Refresh) }));
                }
                out.send(rpc::notification("initialized", json!({})));
                if self.access == Access::Full {
                    self.open_thread(out);
                } else {
                    self.rpc.call("skills/list", json!({"cwds": [self.thread["cwd"]]}), out);
                }
            }
            "skills/list" => {
                // `$name` in a prompt sends the file of that skill along, unless it is off.
                let skills =
                    items(&result["data"]).iter().flat_map(|folder| items(&folder["skills"]));
                let off = skills.map(|skill| json!({"path": skill["path"], "enabled": false}));
                self.thread["config"]["skills"]["config"] = off.collect();
                self.open_thread(out);
            }
            "thread/start" | "thread/resume" | "thread/fork" => self.confirm_thread(result, out),
            "mcpServerStatus/list" => {
                let running =
                    items(&result["data"]).iter().filter(|it| it["runtimeStatus"] != "disabled");
                let running: Vec<_> = running.map(|server| text(&server["name"])).collect();
                if running.is_empty() {
                    out.signal(Signal::Ready(self.ready.clone()));
                } else {
                    let message = format!("these MCP servers stay on: {}", running.join(", "));
                    out.fail(ErrorKind::CliUnsupported, message);
                }
            }
            END_COMMANDS => out.signal(Signal::Failed(Error::cancelled().into())),
            "turn/start" => self.turn.id = text(&result["turn"]["id"]).into(),
            _ => {}
        }
    }

    fn open_thread(&mut self, out: &mut Effects) {
        let mut params = self.thread.clone();
        let (method, session) = match &self.resume {
            Resume::Fresh => ("thread/start", None),
            Resume::Session(session) => ("thread/resume", Some(session)),
            Resume::Fork { session, checkpoint } => {
                params["lastTurnId"] = checkpoint.as_str().into();
                ("thread/fork", Some(session))
            }
        };
        if let Some(session) = session {
            params["threadId"] = session.as_str().into();
            params["excludeTurns"] = true.into();
        }
        self.rpc.call(method, params, out);
    }

    /// Codex ignores parameters that it does not know, so btw checks what it reports back.
    fn confirm_thread(&mut self, result: &Value, out: &mut Effects) {
        let (thread, sandbox) = (&result["thread"], &result["sandbox"]);
        self.thread_id = text(&thread["id"]).into();
        self.ready.model = some_text(&result["model"]);
        let confined = thread["ephemeral"] == true
            && sandbox["type"] == "readOnly"
            && sandbox["networkAccess"] != true;
        match self.access {
            Access::Full => {
                out.signal(Signal::Session(self.thread_id.clone()));
                return out.signal(Signal::Ready(self.ready.clone()));
            }
            Access::None if confined && thread["environments"] == json!([]) => {}
            Access::None => {
                return out
                    .fail(ErrorKind::CliUnsupported, "it did not confirm a thread without tools");
            }
            Access::ReadOnly
                if confined
                    && result["approvalPolicy"] == "never"
                    && result["activePermissionProfile"]["id"] == READ_ONLY_PROFILE =>
            {
                self.ready.mode = Some("read-only".into());
            }
            Access::ReadOnly => {
                return out
                    .fail(ErrorKind::ModeUnset, "codex did not confirm the read-only sandbox");
            }
        }
        self.rpc.call("mcpServerStatus/list", json!({"threadId": self.thread_id}), out);
    }

    fn notification(&mut self, method: &str, params: &Value, out: &mut Effects) {
        if params["threadId"].as_str().is_some_and(|thread| thread != self.thread_id) {
            return; // A subagent's.
        }
        let item = &params["item"];
        let (id, kind) = (text(&item["id"]), text(&item["type"]));
        match method {
            "item/agentMessage/delta" => {
                if self.turn.streamed.insert(text(&params["itemId"]).into())
                    && self.turn.streamed.len() > 1
                {
                    out.text("\n\n");
                }
                out.text(text(&params["delta"]));
            }
            "item/reasoning/summaryTextDelta" => out.reasoning(text(&params["delta"])),
            "item/completed" if kind == "agentMessage" && !self.turn.streamed.contains(id) => {
                out.text(text(&item["text"]));
            }
            "item/started" | "item/completed" => {
                let Some((tool, input)) = tool_call(item) else { return };
                self.turn.streamed.clear();
                if method == "item/started" {
                    let preview = preview::of(item);
                    if kind == "fileChange" {
                        self.turn.changes.insert(id.into(), preview.clone());
                    }
                    out.previewed_tool_use(id, tool, input, preview);
                } else {
                    self.turn.changes.remove(id);
                    let output = some_text(&item["aggregatedOutput"]);
                    let output = output.unwrap_or_else(|| content_text(&item["result"]["content"]));
                    out.tool_result(
                        id,
                        output,
                        matches!(text(&item["status"]), "failed" | "declined"),
                    );
                }
            }
            "rawResponseItem/completed" if kind.ends_with("_call") => {
                out.tool_use(id, item["name"].as_str().unwrap_or(kind), Value::Null);
            }
            "thread/tokenUsage/updated" => {
                let (usage, tokens) = (&params["tokenUsage"]["last"], &mut self.turn.tokens);
                let cached = count(&usage["cachedInputTokens"]);
                let fresh = count(&usage["inputTokens"]).saturating_sub(cached);
                tokens.input = tokens.input.saturating_add(fresh);
                tokens.cache_read = tokens.cache_read.saturating_add(cached);
                tokens.output = tokens.output.saturating_add(count(&usage["outputTokens"]));
            }
            "error" if params["willRetry"] == true => {
                self.turn.streamed.clear();
                out.signal(Signal::Retrying(turn_error(&params["error"]).error));
            }
            "turn/completed" => self.finish(&params["turn"], out),
            _ => {}
        }
    }

    fn finish(&mut self, turn: &Value, out: &mut Effects) {
        match text(&turn["status"]) {
            "completed" => {
                out.event(AgentEvent::Cost { cost_usd: None, tokens: self.turn.tokens });
                out.signal(Signal::Finished { checkpoint: some_text(&turn["id"]) });
            }
            "interrupted" => self.rpc.call(END_COMMANDS, json!({"threadId": self.thread_id}), out),
            _ => out.signal(Signal::Failed(turn_error(&turn["error"]))),
        }
    }
}

impl Driver for AppServer {
    fn open(&mut self, out: &mut Effects) {
        let client = json!({"name": "btw", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        self.rpc.call("initialize", params, out);
    }

    fn frame(&mut self, frame: &Value, out: &mut Effects) {
        match self.rpc.sort(frame) {
            Some(Incoming::Reply { method, outcome: Ok(result) }) => {
                self.reply(method, result, out);
            }
            Some(Incoming::Reply { method: "turn/interrupt", .. }) | None => {}
            Some(Incoming::Reply { method, outcome: Err(error) }) => {
                let message = format!("{method} failed: {}", text(&error["message"]));
                let kind = match method {
                    "turn/start" => ErrorKind::Api,
                    // Only the end of the CLI itself will end them now.
                    END_COMMANDS => ErrorKind::Crashed,
                    _ => ErrorKind::CliUnsupported,
                };
                out.fail(kind, message);
            }
            Some(Incoming::Notification { method, params }) => {
                self.notification(method, params, out);
            }
            Some(Incoming::Request { id, method, params }) => {
                let (tool, kind, input) = match method {
                    "item/commandExecution/requestApproval" => {
                        ("shell", "execute", json!({"command": params["command"]}))
                    }
                    "item/fileChange/requestApproval" => {
                        ("apply_patch", "edit", json!({"reason": params["reason"]}))
                    }
                    _ => return out.send(rpc::refusal(id, method)),
                };
                let item = text(&params["itemId"]);
                let preview =
                    preview::of_request(kind, params, self.turn.changes.get(item).cloned());
                let request = Permission::new(item, tool, input, preview);
                out.signal(Signal::Permission { request, reply_to: id.clone() });
            }
        }
    }

    fn prompt(&mut self, context: &str, text: &str, out: &mut Effects) {
        self.turn = Turn::default();
        let input = json!([{"type": "text", "text": format!("{context}{text}")}]);
        self.rpc.call("turn/start", json!({"threadId": self.thread_id, "input": input}), out);
    }

    fn interrupt(&mut self, out: &mut Effects) {
        self.rpc.call(
            "turn/interrupt",
            json!({"threadId": self.thread_id, "turnId": self.turn.id}),
            out,
        );
    }

    fn permit(&mut self, reply_to: &Value, allow: bool, out: &mut Effects) {
        out.send(rpc::reply(
            reply_to,
            json!({"decision": if allow { "accept" } else { "decline" }}),
        ));
    }
}

fn tool_call(item: &Value) -> Option<(&str, Value)> {
    Some(match text(&item["type"]) {
        "commandExecution" => ("shell", json!({"command": item["command"]})),
        "fileChange" => ("apply_patch", json!({"changes": item["changes"]})),
        "webSearch" => ("web_search", json!({"query": item["query"]})),
        kind if kind.ends_with("ToolCall") => (text(&item["tool"]), item["arguments"].clone()),
        _ => return None,
    })
}

fn turn_error(error: &Value) -> Failure {
    let info = &error["codexErrorInfo"];
    if info == "cyberPolicy" {
        return Error::new(ErrorKind::Refusal, text(&error["message"])).into();
    }
    let status =
        info.as_object().and_then(|it| it.values().find_map(|it| it["httpStatusCode"].as_u64()));
    let status = status.or((info == "unauthorized").then_some(401));
    let message = error["additionalDetails"].as_str().unwrap_or(text(&error["message"]));
    Failure {
        error: api_error(status, message),
        remedy: (status == Some(429)).then_some(Remedy::Wait),
    }
}

#[cfg(test)]
pub(super) fn streaming(deltas: &[String]) -> Vec<Value> {
    let delta =
        |it| rpc::notification("item/agentMessage/delta", json!({"itemId": "m", "delta": it}));
    let item = json!({"type": "agentMessage", "id": "m", "text": deltas.concat()});
    let whole = rpc::notification("item/completed", json!({"item": item}));
    deltas.iter().map(delta).chain([whole]).collect()
}
