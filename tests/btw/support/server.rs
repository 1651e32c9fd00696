//! A running `btw serve`, and a client of its WebSockets.

use std::process::Stdio;

use futures_util::{SinkExt, StreamExt};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::{BTW, Chunks, Lab, gathering, patiently, signal};

pub struct Server {
    pub child: Child,
    pub url: String,
    pub ws: String,
    pub socket: String,
}

impl Lab {
    pub async fn serve(&self) -> Server {
        let mut child =
            self.command(BTW, &["serve", "--json"]).stderr(Stdio::inherit()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let addresses: Value =
            patiently(lines.next_line()).await.unwrap().unwrap().parse().unwrap();
        let [url, ws, socket] =
            ["url", "ws", "socket"].map(|key| addresses[key].as_str().unwrap().into());
        Server { child, url, ws, socket }
    }

    /// The meta of a pane in the project.
    pub fn meta(&self, provider: &str, args: &[&str]) -> Value {
        json!({"agentProvider": provider, "cmd:args": args, "cmd:cwd": self.sandbox.project})
    }
}

impl Server {
    pub async fn client(&self) -> Client {
        Client::connect(&self.ws, &[]).await.unwrap()
    }

    pub async fn stop(mut self) {
        signal(self.child.id().unwrap(), Signal::TERM);
        assert_eq!(patiently(self.child.wait()).await.unwrap().code(), Some(0));
    }
}

pub struct Client {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    calls: u64,
    /// What has arrived and has not been taken.
    pub unread: Vec<Value>,
}

impl Client {
    /// Fails with the HTTP status.
    pub async fn connect(address: &str, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request = address.into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match patiently(tokio_tungstenite::connect_async_with_config(request, None, true)).await {
            Ok((socket, _)) => Ok(Self { socket, calls: 0, unread: Vec::new() }),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn send(&mut self, text: impl ToString) {
        patiently(self.socket.send(text.to_string().into())).await.unwrap();
    }

    /// Takes the first message that is `wanted`.
    pub async fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(at) = self.unread.iter().position(&wanted) {
            return self.unread.remove(at);
        }
        gathering(&mut self.unread, async |unread| {
            loop {
                let Some(Ok(Message::Text(text))) = self.socket.next().await else {
                    panic!("the connection closed after {unread:#?}");
                };
                let message = text.parse().unwrap();
                if wanted(&message) {
                    return message;
                }
                unread.push(message);
            }
        })
        .await
    }

    /// The whole reply, with its `data` or its `error`.
    pub async fn try_call(&mut self, command: &str, data: Value) -> Value {
        self.calls += 1;
        let id = self.calls.to_string();
        self.send(
            json!({"wscommand": "rpc", "message": {"command": command, "reqid": id, "data": data}}),
        )
        .await;
        self.take(|message| message["data"]["resid"] == id).await["data"].take()
    }

    pub async fn call(&mut self, command: &str, data: Value) -> Value {
        let mut reply = self.try_call(command, data).await;
        assert_eq!(reply["error"], Value::Null, "{command}");
        reply["data"].take()
    }

    pub async fn event(&mut self, name: &str, scope: &str) -> Value {
        let wanted = |it: &Value| {
            it["data"]["data"]["event"] == name && it["data"]["data"]["scopes"] == json!([scope])
        };
        self.take(wanted).await["data"]["data"]["data"].take()
    }

    /// Creates a pane, and subscribes to the events of all panes.
    pub async fn pane(&mut self, meta: Value) -> String {
        self.call("eventsub", json!({"event": "agent_event", "scopes": ["block:*"]})).await;
        let created = self
            .call("createsubblock", json!({"parentblockid": "none", "blockdef": {"meta": meta}}))
            .await;
        created.as_str().unwrap().strip_prefix("block:").unwrap().into()
    }

    pub async fn input(&mut self, pane: &str, message: &str) {
        self.call("agentinput", json!({"blockid": pane, "message": message})).await;
    }

    /// Skips to a pane's next event of `kind`, which must come before its turn ends.
    pub async fn until(&mut self, pane: &str, kind: &str) -> Value {
        loop {
            let event = self.event("agent_event", &format!("block:{pane}")).await["event"].take();
            if event["type"] == kind {
                return event;
            }
            assert!(
                event["type"] != "done" && event["type"] != "error",
                "no {kind} before {event}"
            );
        }
    }

    pub async fn turn(&mut self, pane: &str, message: &str) -> Value {
        self.input(pane, message).await;
        self.until(pane, "done").await["response"].take()
    }

    pub async fn transcript(&mut self, pane: &str) -> Value {
        self.call("agentevents", json!({"blockid": pane})).await["events"].take()
    }

    /// Returns the answer's scope.
    pub async fn start_asking(&mut self, data: Value) -> String {
        let block = data["block_id"].as_str().unwrap().to_owned();
        format!(
            "block:{block}:btw:{}",
            self.call("asksidequestion", data).await["request_id"].as_str().unwrap()
        )
    }

    pub async fn follow(&mut self, scopes: &[&str]) {
        self.call("eventsub", json!({"event": "btw_answer_chunk", "scopes": scopes})).await;
    }

    pub async fn answer(&mut self, scope: &str) -> Chunks {
        let mut chunks: Vec<Value> = Vec::new();
        while chunks.last().is_none_or(|chunk| chunk["done"] != true) {
            chunks.push(self.event("btw_answer_chunk", scope).await);
        }
        Chunks::new(chunks)
    }

    /// Asks as AgentMux's client does: it subscribes once it has the request's id.
    pub async fn ask_with(&mut self, data: Value) -> Chunks {
        let scope = self.start_asking(data).await;
        self.follow(&[&scope]).await;
        self.answer(&scope).await
    }

    pub async fn ask(&mut self, pane: &str, question: &str) -> Chunks {
        self.ask_with(json!({"block_id": pane, "question": question})).await
    }

    pub async fn warm(&mut self, pane: &str) {
        self.call("warmsidequestion", json!({"block_id": pane})).await;
    }
}
