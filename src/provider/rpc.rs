//! The client's side of JSON-RPC, as Codex and ACP agents speak it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::agent::driver::Effects;
use crate::json::text;

pub(super) enum Incoming<'a> {
    /// The answer to our call of `method`: its result or its error.
    Reply {
        method: &'static str,
        outcome: Result<&'a Value, &'a Value>,
    },
    Request {
        id: &'a Value,
        method: &'a str,
        params: &'a Value,
    },
    Notification {
        method: &'a str,
        params: &'a Value,
    },
}

const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Default)]
pub(super) struct Rpc {
    calls: u64,
    pending: HashMap<u64, &'static str>,
}

impl Rpc {
    pub fn call(&mut self, method: &'static str, params: Value, out: &mut Effects) {
        out.send(self.request(method, params));
    }

    /// The frame of a call, for a caller that sends it by itself.
    pub fn request(&mut self, method: &'static str, params: Value) -> Value {
        self.calls += 1;
        self.pending.insert(self.calls, method);
        request(self.calls, method, params)
    }

    /// The result or the error's message, if `frame` answers a call.
    pub fn result(&mut self, frame: &Value) -> Option<Result<Value, String>> {
        let Incoming::Reply { method, outcome } = self.sort(frame)? else { return None };
        Some(outcome.cloned().map_err(|error| format!("{method}: {}", text(&error["message"]))))
    }

    /// Whether any call is still unanswered.
    pub fn is_waiting(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn sort<'a>(&mut self, frame: &'a Value) -> Option<Incoming<'a>> {
        let params = &frame["params"];
        Some(match (frame["method"].as_str(), frame.get("id")) {
            (Some(method), Some(id)) => Incoming::Request { id, method, params },
            (Some(method), None) => Incoming::Notification { method, params },
            (None, id) => Incoming::Reply {
                method: self.pending.remove(&id?.as_u64()?)?,
                outcome: frame.get("error").map_or(Ok(&frame["result"]), Err),
            },
        })
    }
}

pub(super) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    message(json!({"id": id.into(), "method": method}), "params", params)
}

pub(super) fn notification(method: &str, params: Value) -> Value {
    message(json!({"method": method}), "params", params)
}

pub(super) fn reply(id: &Value, result: Value) -> Value {
    message(json!({"id": id}), "result", result)
}

pub(super) fn refusal(id: &Value, method: &str) -> Value {
    let error =
        json!({"code": METHOD_NOT_FOUND, "message": format!("btw does not allow {method}")});
    message(json!({"id": id}), "error", error)
}

fn message(mut head: Value, key: &str, body: Value) -> Value {
    head["jsonrpc"] = "2.0".into();
    head[key] = body;
    head
}
