//! One connection to the pane WebSocket: its envelopes, and the order in which they leave.

use axum::extract::ws::{Message, WebSocket};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::commands::{Commands, Outcome, to_wire};
use super::limits::{self, MAX_MESSAGE_BYTES};
use super::site::Site;
use super::terminal::Terminals;
use crate::host::events::Event;
use crate::host::events::Subscriber;
use crate::{Error, ErrorKind, Result};

/// How far a client may fall behind before it loses events.
const INBOX_BYTES: usize = 8 << 20;
/// A reply can be a whole page of events.
const MAX_UNSENT_REPLIES: usize = 4;

pub(super) async fn serve(site: &Site, socket: WebSocket) {
    let subscriber = site.btw.broker().subscriber(INBOX_BYTES);
    let (mut output, input) = socket.split();
    let (replies, unsent) = mpsc::channel(MAX_UNSENT_REPLIES);
    let terminals = &Terminals::default();
    let commands = Commands { btw: &site.btw, subscriber: &subscriber, terminals };
    let reading = site.closing.run_until_cancelled(read(input, commands, replies));
    let (_, written) = tokio::join!(reading, write(&mut output, &subscriber, unsent));
    if written.is_ok() {
        let _ = output.close().await;
    }
}

/// Runs commands in the order in which they were sent.
async fn read(
    mut input: SplitStream<WebSocket>,
    commands: Commands<'_>,
    replies: mpsc::Sender<Value>,
) {
    // A failure to send means that the client has gone, which the next read finds.
    let reply = async |id: &Value, outcome| drop(replies.send(reply(id, outcome)).await);
    while let Some(message) = input.next().await {
        let frame = match message {
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                let bytes = message.into_data();
                limits::crunch(bytes.len(), move || parse(&bytes)).await
            }
            Ok(_) => continue,
            Err(cause) => {
                let message =
                    format!("{cause}. A message may have up to {} MiB.", MAX_MESSAGE_BYTES >> 20);
                return reply(&Value::Null, Err(Error::new(ErrorKind::TooLarge, message))).await;
            }
        };
        let mut frame = match frame.unwrap_or_else(|error| Err((Value::Null, error))) {
            Ok(frame) => frame,
            Err((id, error)) => {
                reply(&id, Err(error)).await;
                continue;
            }
        };
        if frame["type"] == "ping" {
            let _ = replies.send(json!({"type": "pong", "stime": frame["stime"]})).await;
            continue;
        }
        let id = frame["message"]["reqid"].clone();
        let Some(command) = frame["message"]["command"].as_str().map(String::from) else {
            if frame["type"] != "pong" {
                let advice = r#"malformed message. Send {"wscommand":"rpc","message":{"command":…,"reqid":…,"data":…}}."#;
                reply(&id, Err(Error::new(ErrorKind::BadRequest, advice))).await;
            }
            continue;
        };
        let (result, question) = match commands.run(&command, frame["message"]["data"].take()).await
        {
            Ok(Outcome::Done(result)) => (Ok(result), None),
            Ok(Outcome::Ask { id, request }) => {
                (Ok(json!({"request_id": id})), Some((id, request)))
            }
            Err(error) => (Err(error), None),
        };
        if !id.is_null() && id != "" {
            reply(&id, result).await;
        }
        // After the reply, so that no chunk can reach the asker before its request's id.
        if let Some((id, request)) = question {
            commands.btw.submit(&id, *request).await;
        }
    }
}

/// Null for what is not JSON. A refusal comes with the id of its request.
fn parse(bytes: &[u8]) -> Result<Value, (Value, Error)> {
    #[derive(Deserialize)]
    struct Frame {
        message: Head,
    }
    #[derive(Deserialize)]
    struct Head {
        reqid: String,
    }
    let id = || json!(serde_json::from_slice(bytes).ok().map(|frame: Frame| frame.message.reqid));
    limits::check_values(bytes).map_err(|error| (id(), error))?;
    Ok(serde_json::from_slice(bytes).unwrap_or_default())
}

/// Sends replies and events until the reader has ended, and then what is still waiting.
async fn write(
    output: &mut SplitSink<WebSocket, Message>,
    subscriber: &Subscriber,
    mut replies: mpsc::Receiver<Value>,
) -> Result<(), axum::Error> {
    let received = |event: &Event| json!({"eventtype": "rpc", "data": {"command": "eventrecv", "data": to_wire(event)}});
    loop {
        let frame = tokio::select! {
            biased;
            reply = replies.recv() => reply.or_else(|| subscriber.try_next().map(|event| received(&event))),
            event = subscriber.next() => Some(received(&event)),
        };
        let Some(frame) = frame else { return Ok(()) };
        output.send(frame.to_string().into()).await?;
    }
}

fn reply(id: &Value, outcome: Result<Value>) -> Value {
    let data = match outcome {
        Ok(data) => json!({"resid": id, "data": data}),
        Err(error) => json!({"resid": id, "error": error.message, "kind": error.kind}),
    };
    json!({"eventtype": "rpc", "data": data})
}
