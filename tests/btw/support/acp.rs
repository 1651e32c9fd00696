//! An ACP client, on any of btw's three transports.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;

use super::{BTW, Client, Lab, Server, gathering, patiently};

enum Transport {
    Bytes(Lines<BufReader<Box<dyn AsyncRead + Unpin>>>, Box<dyn AsyncWrite + Unpin>),
    WebSocket(Box<Client>),
}

pub struct Acp {
    transport: Transport,
    child: Option<Child>,
    calls: u64,
    /// What has arrived and has not been taken.
    pub unread: Vec<Value>,
}

impl Acp {
    pub fn stdio(lab: &Lab, args: &[&str]) -> Self {
        let mut command = lab.command(BTW, &["acp"]);
        command
            .args(args)
            .stdin(std::process::Stdio::piped())
            .stderr(std::process::Stdio::inherit());
        let mut child = command.spawn().unwrap();
        let (output, input) = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
        Self { child: Some(child), ..Self::over_bytes(Box::new(output), Box::new(input)) }
    }

    pub async fn socket(server: &Server) -> Self {
        let (output, input) = UnixStream::connect(&server.socket).await.unwrap().into_split();
        Self::over_bytes(Box::new(output), Box::new(input))
    }

    pub async fn web(server: &Server, origin: Option<&str>) -> Self {
        let headers: Vec<_> = origin.map(|origin| ("origin", origin)).into_iter().collect();
        let client = Client::connect(&server.ws.replace("/ws?", "/acp?"), &headers).await.unwrap();
        Self::over(Transport::WebSocket(Box::new(client)))
    }

    fn over_bytes(output: Box<dyn AsyncRead + Unpin>, input: Box<dyn AsyncWrite + Unpin>) -> Self {
        Self::over(Transport::Bytes(BufReader::new(output).lines(), input))
    }

    fn over(transport: Transport) -> Self {
        Self { transport, child: None, calls: 0, unread: Vec::new() }
    }

    /// Closes standard input, at which `btw acp` must end.
    pub async fn close(self) {
        drop(self.transport);
        assert!(patiently(self.child.unwrap().wait()).await.unwrap().success());
    }

    pub async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        match &mut self.transport {
            Transport::Bytes(_, input) => {
                patiently(input.write_all(format!("{message}\n").as_bytes())).await.unwrap();
            }
            Transport::WebSocket(client) => client.send(message).await,
        }
    }

    /// Takes the first message that is `wanted`.
    pub async fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        gathering(&mut self.unread, async |unread| {
            loop {
                if let Some(at) = unread.iter().position(&wanted) {
                    return unread.remove(at);
                }
                unread.push(match &mut self.transport {
                    Transport::Bytes(lines, _) => {
                        lines.next_line().await.unwrap().unwrap().parse().unwrap()
                    }
                    Transport::WebSocket(client) => client.take(|_| true).await,
                });
            }
        })
        .await
    }

    pub async fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.calls += 1;
        self.send(json!({"id": self.calls, "method": method, "params": params})).await;
        self.calls
    }

    pub async fn response(&mut self, id: u64) -> Value {
        self.take(|message| message["id"] == id && message["method"].is_null()).await
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        let mut response = self.response(id).await;
        assert_eq!(response["error"], Value::Null, "{method}");
        response["result"].take()
    }

    /// The code and the reason of the error that the call must get.
    pub async fn refusal(&mut self, method: &str, params: Value) -> (i64, String) {
        let id = self.begin(method, params).await;
        let response = self.response(id).await;
        let code = response["error"]["code"].as_i64().unwrap_or_else(|| panic!("{response}"));
        (code, response["error"]["data"]["reason"].as_str().unwrap_or_default().into())
    }

    pub async fn session(&mut self, lab: &Lab, choices: Value) -> String {
        let params =
            json!({"cwd": lab.sandbox.project, "mcpServers": [], "_meta": {"acpmux": choices}});
        self.call("session/new", params).await["sessionId"].as_str().unwrap().into()
    }

    pub async fn begin_prompt(&mut self, session: &str, text: &str) -> u64 {
        self.begin(
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}),
        )
        .await
    }

    /// Returns the reply.
    pub async fn prompt(&mut self, session: &str, text: &str) -> String {
        let id = self.begin_prompt(session, text).await;
        let response = self.response(id).await;
        assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
        self.said(session)
    }

    pub async fn update(&mut self, session: &str, kind: &str) -> Value {
        let wanted = |it: &Value| {
            it["params"]["sessionId"] == session && it["params"]["update"]["sessionUpdate"] == kind
        };
        self.take(wanted).await["params"]["update"].take()
    }

    /// Waits for a turn to end well, and returns its reply.
    pub async fn reply(&mut self, session: &str) -> String {
        let end = self
            .take(|it| it["params"]["sessionId"] == session && it["params"]["kind"] == "turn_end")
            .await;
        assert_eq!(end["params"]["msg"]["type"], "done", "{end}");
        self.said(session)
    }

    /// Takes all that has arrived for `session`, and returns the agent's text in it.
    fn said(&mut self, session: &str) -> String {
        let messages = self.unread.extract_if(.., |it| it["params"]["sessionId"] == session);
        let chunks =
            messages.filter(|it| it["params"]["update"]["sessionUpdate"] == "agent_message_chunk");
        chunks
            .map(|it| it["params"]["update"]["content"]["text"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Returns the side session's id and the whole result.
    pub async fn open_side(&mut self, chat: &str, question: &str) -> (String, Value) {
        let opened =
            self.call("_acpmux/btw", json!({"sessionId": chat, "question": question})).await;
        (opened["sessionId"].as_str().unwrap().into(), opened)
    }

    pub async fn attach(&mut self, session: &str) -> Value {
        self.call("_acpmux/attach", json!({"sessionId": session})).await
    }
}
