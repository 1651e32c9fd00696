//! btw as an ACP agent. Its sessions are the host's panes.

mod extension;
mod sessions;
mod updates;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{CancelNotification, PromptRequest, PromptResponse};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    self as protocol, Agent, Client, Lines, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use axum::extract::ws::{Message, WebSocket};
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, future};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::sync::CancellationToken;

use super::site::MAX_MESSAGE_BYTES;
use crate::host::Hub;
use crate::{Error, ErrorKind};

const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const AUTH_REQUIRED: i32 = -32000;
const NOT_FOUND: i32 = -32002;

/// These wait for an agent, so they do not hold up the messages behind them.
const SLOW_METHODS: [&str; 3] = ["session/new", "_acpmux/btw", "_acpmux/kill"];

type Outcome<T> = Result<T, protocol::Error>;
type Peer = ConnectionTo<Client>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Standard input, or the owner-only socket.
    Local,
    /// btw's own page, which works only in folders that the user trusts.
    App,
    Remote,
}

struct Connection {
    hub: Hub,
    origin: Origin,
    default_harness: Option<String>,
    /// The sessions whose events this connection follows, and whether it is sent them.
    watched: Mutex<HashMap<String, bool>>,
    /// Prompts that wait for the end of their turn, by message id.
    prompts: Mutex<HashMap<String, Waiting>>,
    /// Cancels the `/btw` that is running in a session.
    asides: Mutex<HashMap<String, CancellationToken>>,
    closed: CancellationToken,
}

struct Waiting {
    session: String,
    stop: CancellationToken,
    responder: Responder<PromptResponse>,
}

/// A method's result, and the session to follow once the client has that result.
struct Handled {
    result: Value,
    follow: Option<Follow>,
}

struct Follow {
    session: String,
    after_seq: u64,
    /// Tell the client of the `/btw` command.
    advertise: bool,
}

impl From<Value> for Handled {
    fn from(result: Value) -> Self {
        Self { result, follow: None }
    }
}

/// Serves a local client, one message a line, until it closes `input`.
pub(crate) async fn serve_bytes(
    hub: Hub,
    default_harness: Option<String>,
    input: impl AsyncRead + Send + 'static,
    output: impl AsyncWrite + Send + 'static,
) {
    let input = FramedRead::new(input, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
    let output = SinkExt::<String>::sink_map_err(
        FramedWrite::new(output, LinesCodec::new()),
        io::Error::other,
    );
    serve(hub, Origin::Local, default_harness, input.map_err(io::Error::other), output).await;
}

pub(super) async fn serve_socket(hub: Hub, origin: Origin, socket: WebSocket) {
    let (output, input) = socket.split();
    let output =
        output.sink_map_err(io::Error::other).with(|line: String| future::ok(Message::from(line)));
    let input = input.map_err(io::Error::other).try_filter_map(|message| {
        future::ok(if let Message::Text(line) = message { Some(line.to_string()) } else { None })
    });
    serve(hub, origin, None, input, output).await;
}

async fn serve(
    hub: Hub,
    origin: Origin,
    default_harness: Option<String>,
    input: impl Stream<Item = io::Result<String>> + Send + 'static,
    output: impl Sink<String, Error = io::Error> + Send + 'static,
) {
    let (watched, prompts, asides, closed) = Default::default();
    let connection =
        Arc::new(Connection { hub, origin, default_harness, watched, prompts, asides, closed });
    let _closed = connection.closed.clone().drop_guard();
    let (on_prompt, on_cancel) = (Arc::clone(&connection), Arc::clone(&connection));
    let served = Agent
        .v1()
        .on_receive_request(
            async move |request: PromptRequest, responder, peer: Peer| {
                on_prompt.prompt(request, responder, &peer).await
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _| on_cancel.cancel(&cancel.session_id.0).await,
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: UntypedMessage, responder, peer: Peer| {
                let is_slow = SLOW_METHODS.contains(&request.method());
                let answering = Arc::clone(&connection).answer(request, responder, peer);
                if is_slow {
                    connection.hub.chats().see_through(answering);
                } else {
                    answering.await;
                }
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_to(Lines::new(output, input));
    if let Err(error) = served.await {
        tracing::debug!(code = ?error.code, "an ACP connection failed");
    }
}

impl Connection {
    async fn answer(self: Arc<Self>, request: UntypedMessage, responder: Responder, peer: Peer) {
        let (method, params) = request.into_parts();
        match self.handle(&method, params, &peer).await {
            Ok(Handled { result, follow }) => {
                if responder.respond(result).is_ok()
                    && let Some(follow) = follow
                {
                    self.follow(follow, &peer);
                }
            }
            Err(error) => drop(responder.respond_with_error(error)),
        }
    }

    async fn handle(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        peer: &Peer,
    ) -> Outcome<Handled> {
        match method {
            "initialize" => Ok(sessions::initialize().into()),
            "session/new" => self.new_session(parse(params)?).await,
            "session/load" => self.load_session(&parse(params)?, peer).await,
            "session/list" => self.list_sessions(&parse(params)?).await,
            "session/set_mode" => self.set_mode(parse(params)?).await,
            "_acpmux/btw" => self.side_question(parse(params)?).await,
            "_acpmux/attach" => self.attach(parse(params)?, peer).await,
            "_acpmux/detach" => Ok(self.detach(&parse(params)?)),
            "_acpmux/info" => self.info(&parse(params)?).await,
            "_acpmux/kill" => self.kill(&parse(params)?).await,
            "acp.trust.get" => self.trust(&parse(params)?).await,
            "acp.trust.set" => self.set_trust(&parse(params)?).await,
            _ => Err(protocol::Error::method_not_found()),
        }
    }

    fn check_not_remote(&self) -> Outcome<()> {
        if self.origin == Origin::Remote {
            return Err(refusal(
                "btw.remote",
                "a remote caller may not do this. Use btw's page or its local socket.",
            ));
        }
        Ok(())
    }

    async fn check_trust(&self, folder: &Path) -> Outcome<()> {
        if self.origin != Origin::App {
            return Ok(());
        }
        match self.hub.trust().get(folder).await.map_err(failure)? {
            Some(true) => Ok(()),
            Some(false) => Err(refusal(
                "trust.untrusted",
                "you chose not to trust this folder. Trust it to go on.",
            )),
            None => {
                Err(refusal("trust.pending", "this folder is not trusted yet. Trust it to go on."))
            }
        }
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Outcome<T> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_json::from_value(params)
        .map_err(|cause| protocol::Error::new(INVALID_PARAMS, format!("invalid params: {cause}")))
}

fn refusal(reason: &str, message: &str) -> protocol::Error {
    protocol::Error::new(INVALID_PARAMS, message).data(json!({"reason": reason}))
}

/// Each kind of failure is a `data.reason` with the prefix `btw.`.
fn failure(error: Error) -> protocol::Error {
    let code = match error.kind {
        ErrorKind::UnknownBlock => NOT_FOUND,
        ErrorKind::Auth => AUTH_REQUIRED,
        ErrorKind::BadRequest
        | ErrorKind::TooLarge
        | ErrorKind::UnsupportedProvider
        | ErrorKind::FolderMissing
        | ErrorKind::NoReadOnlyMode
        | ErrorKind::ModeUnset => INVALID_PARAMS,
        _ => INTERNAL_ERROR,
    };
    let reason = format!("btw.{}", json!(error.kind).as_str().unwrap_or_default());
    protocol::Error::new(code, error.message).data(json!({"reason": reason}))
}
