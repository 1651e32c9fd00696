//! A model API on loopback that answers from a script and records every request.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::dialects::{Dialect, Stream};

/// What a CLI sent.
#[derive(Debug, Clone)]
pub struct Request {
    /// The provider whose API this is.
    pub provider: &'static str,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub at: Instant,
}

impl Request {
    pub fn text(&self) -> String {
        self.body.to_string()
    }

    pub fn model(&self) -> &str {
        let in_path = self.path.rsplit('/').next().and_then(|last| last.split(':').next());
        self.body["model"].as_str().or(in_path).unwrap_or_default()
    }

    /// The conversation, one item for each message, call or result.
    pub fn turns(&self) -> &[Value] {
        let listed =
            ["messages", "input", "contents"].into_iter().find_map(|key| self.body[key].as_array());
        listed.map_or(&[], Vec::as_slice)
    }

    /// The newest thing that the user said or a tool returned, as JSON.
    pub fn latest(&self) -> String {
        let from_user = |turn: &&Value| turn["role"] == "user" || turn["output"] != Value::Null;
        self.turns().iter().rfind(from_user).map(Value::to_string).unwrap_or_default()
    }

    /// Whether this request brings a tool's result, and not a new prompt.
    pub fn follows_tool(&self) -> bool {
        let latest = self.latest();
        [r#""tool_result""#, r#"_call_output""#, r#""functionResponse""#]
            .iter()
            .any(|mark| latest.contains(mark))
    }

    /// Every tool declared. Codex declares some inside the conversation, and in groups.
    pub fn tools(&self) -> Vec<String> {
        fn collect(declared: &Value, names: &mut Vec<String>) {
            for tool in declared.as_array().into_iter().flatten() {
                match tool.get("functionDeclarations").or(tool.get("tools")) {
                    Some(group) => collect(group, names),
                    None if *tool == json!({}) => {}
                    None => names
                        .push(tool["name"].as_str().map_or_else(|| tool.to_string(), String::from)),
                }
            }
        }
        let mut names = Vec::new();
        for holder in [&self.body].into_iter().chain(self.turns()) {
            collect(&holder["tools"], &mut names);
        }
        names
    }
}

/// What the model does.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub reasoning: Option<String>,
    pub deltas: Vec<String>,
    /// The pause between deltas.
    pub gap: Duration,
    /// Called after the text. An input that is a string makes it one of Codex's free-form tools.
    pub tool: Option<(String, Value)>,
    pub status: Option<u16>,
    /// Keeps the stream open after the text, until this is cancelled.
    pub hold: Option<CancellationToken>,
    /// Ends the stream after the text, without its closing events.
    pub cut: bool,
}

impl Reply {
    /// Streams `text` word by word.
    pub fn text(text: &str) -> Self {
        Self { deltas: text.split_inclusive(' ').map(String::from).collect(), ..Self::default() }
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self { tool: Some((name.into(), input)), ..Self::default() }
    }

    /// Runs `command` with the shell tool that `request` offers.
    pub fn shell(request: &Request, command: &str) -> Self {
        match request.provider {
            "claude" => Self::tool("Bash", json!({"command": command})),
            "gemini" => Self::tool("run_shell_command", json!({"command": command})),
            _ if request.tools().iter().any(|tool| tool == "exec_command") => {
                Self::tool("exec_command", json!({"cmd": command}))
            }
            _ => Self::tool(
                "exec",
                format!("text(await tools.exec_command({}))", json!({"cmd": command})).into(),
            ),
        }
    }

    /// Reads the file at `path` with the tool that `request` offers for that.
    pub fn read(request: &Request, path: &str) -> Self {
        match request.provider {
            "claude" => Self::tool("Read", json!({"file_path": path})),
            "gemini" => Self::tool("read_file", json!({"file_path": path})),
            _ => Self::shell(request, &format!("cat '{path}'")),
        }
    }

    pub fn status(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    pub fn held(self, until: &CancellationToken) -> Self {
        Self { hold: Some(until.clone()), ..self }
    }
}

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

#[derive(Clone)]
struct Shared {
    script: Arc<Script>,
    requests: watch::Sender<Vec<Request>>,
}

/// Stops when dropped.
pub struct ModelApi {
    pub url: String,
    requests: watch::Receiver<Vec<Request>>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

impl ModelApi {
    pub async fn start(
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (recorder, requests) = watch::channel(Vec::new());
        let shared = Shared { script: Arc::new(script), requests: recorder };
        let routes =
            Router::new().fallback(respond).layer(DefaultBodyLimit::disable()).with_state(shared);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, requests, _server: AbortOnDropHandle::new(server) })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.borrow().clone()
    }

    /// Waits for a request whose newest message holds `text`.
    pub async fn request_with(&self, text: &str) -> Request {
        let mut requests = self.requests.clone();
        loop {
            if let Some(found) =
                requests.borrow_and_update().iter().find(|it| it.latest().contains(text))
            {
                return found.clone();
            }
            requests.changed().await.expect("the server lives as long as this does");
        }
    }
}

async fn respond(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (at, path) = (Instant::now(), uri.path().to_owned());
    if path.to_lowercase().contains("count") {
        return Json(json!({"input_tokens": 100, "totalTokens": 100})).into_response();
    }
    let Some(dialect) = Dialect::of(&path).filter(|_| method == Method::POST) else {
        return failure(404);
    };
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let request = Request { provider: dialect.provider(), path, headers, body, at };
    let reply = (shared.script)(&request);
    let is_streamed = request.body["stream"] == true || request.path.contains(":stream");
    let (whole, Stream { opening, deltas, closing }) =
        (dialect.whole(&request, &reply), dialect.stream(&request, &reply));
    shared.requests.send_modify(|requests| requests.push(request));
    match reply.status {
        Some(status) => return failure(status),
        None if !is_streamed => return Json(whole).into_response(),
        None => {}
    }
    let deltas = stream::iter(deltas).enumerate().then(move |(number, delta)| async move {
        if number > 0 && !reply.gap.is_zero() {
            tokio::time::sleep(reply.gap).await;
        }
        delta
    });
    let closing = stream::once(async move {
        if let Some(hold) = reply.hold {
            hold.cancelled().await;
        }
        stream::iter(if reply.cut { Vec::new() } else { closing })
    });
    let events = stream::iter(opening).chain(deltas).chain(closing.flatten()).map(|event| {
        let name =
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        Ok::<_, Infallible>(format!("{name}data: {event}\n\n"))
    });
    ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
}

fn failure(status: u16) -> Response {
    let error =
        json!({"type": "api_error", "code": status, "message": format!("scripted {status}")});
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}
