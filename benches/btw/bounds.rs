//! The server's memory on inputs that are as large as they may be. Each has a server of its own.

use serde_json::{Value, json};

use crate::memory;
use crate::support::{Client, Lab, Server};

const CALL_BYTES: usize = 500_000;

pub async fn run() {
    many_values().await;
    long_transcript().await;
    stalled_subscriber().await;
    large_snapshots().await;
}

fn peak(server: &Server) -> String {
    let [peak, now] = ["VmHWM", "VmRSS"].map(|it| memory(server.child.id().unwrap(), it).unwrap());
    format!("peak {peak:.0} MB, then {now:.0} MB")
}

/// A pane whose agent makes `calls` large tool calls in each turn.
async fn busy_pane(calls: usize) -> (Lab, Server, Client, String) {
    let lab = Lab::new().await;
    lab.busy_claude(calls, CALL_BYTES);
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta("claude", &[])).await;
    (lab, server, client, pane)
}

async fn many_values() {
    let (_lab, server, mut client, _) = busy_pane(0).await;
    let data = format!("[{}0]", "0,".repeat(19 << 20));
    client.send(format!(r#"{{"wscommand":"rpc","message":{{"command":"listpanes","reqid":"big","data":{data}}}}}"#)).await;
    let reply = client.take(|it| it["data"]["resid"] == "big").await;
    println!("a message of 38 MiB of zeros: {}, {}", reply["data"]["kind"], peak(&server));
    server.stop().await;
}

async fn long_transcript() {
    let (_lab, server, mut client, pane) = busy_pane(192).await;
    run_unheard(&mut client, &pane).await;
    client.follow(&["**"]).await;
    let mut scopes = Vec::new();
    for _ in 0..8 {
        scopes.push(client.start_asking(json!({"block_id": pane, "question": "why?"})).await);
    }
    for scope in scopes {
        client.answer(&scope).await.response();
    }
    println!("8 questions at once on a transcript of 96 MB: {}", peak(&server));
    server.stop().await;
}

async fn stalled_subscriber() {
    let (_lab, server, mut client, pane) = busy_pane(150).await;
    let mut stalled = server.client().await;
    stalled.call("eventsub", json!({"event": "agent_event", "allscopes": true})).await;
    run_unheard(&mut client, &pane).await;
    let memory = peak(&server);
    stalled.take(|it| it["data"]["data"]["data"]["event"]["type"] == "done").await;
    let mib = |value: &Value| value.to_string().len() as f64 / f64::from(1 << 20);
    let wanted = json!({"event": "agent_event", "scope": format!("block:{pane}"), "maxitems": 999});
    println!(
        "150 calls of 500 kB to a stalled subscriber: {memory}; {:.1} MiB queued, with the socket's buffers; {:.1} MiB kept for replay",
        stalled.unread.iter().map(mib).sum::<f64>(),
        mib(&client.call("eventreadhistory", wanted).await),
    );
    let page = client.call("agentevents", json!({"blockid": pane})).await;
    println!("agentevents on that pane: a page of {:.1} MiB", mib(&page));
    server.stop().await;
}

async fn large_snapshots() {
    let (lab, server, mut client, pane) = busy_pane(0).await;
    lab.fake_claude("cat >/dev/null");
    client.follow(&["**"]).await;
    let snapshot = "some word\n".repeat((16 << 20) / 10);
    for _ in 0..40 {
        client
            .start_asking(
                json!({"block_id": pane, "question": "why?", "context_snapshot": snapshot}),
            )
            .await;
    }
    client.take(|it| it["data"]["data"]["data"]["event"]["type"] == "started").await;
    client.call("listpanes", Value::Null).await;
    let busy =
        client.unread.iter().filter(|it| it["data"]["data"]["data"]["event"]["kind"] == "busy");
    println!("40 open questions with 16 MiB snapshots: {} busy, {}", busy.count(), peak(&server));
    server.stop().await;
}

/// Runs a turn to its end, without taking its events.
async fn run_unheard(client: &mut Client, pane: &str) {
    client.call("eventunsuball", Value::Null).await;
    client.input(pane, "Go.").await;
    while client.call("listpanes", Value::Null).await[0]["status"] != "idle" {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
