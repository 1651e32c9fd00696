//! Main turns in hosted panes, and side questions beside them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::{ANSWER, Lab, Reply, assert_has, assert_lacks, is_side};

on_each_cli![
    a_tool_runs_only_once_the_client_allows_it,
    the_conversation_continues_across_turns_and_a_restart,
    a_stopped_turn_gives_way_to_the_queued_one,
    a_side_question_leaves_a_running_turn_as_it_was,
];

const BYPASS: [&str; 3] =
    ["--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox", "--yolo"];

async fn without_spares(
    script: impl Fn(&crate::support::Request) -> Reply + Send + Sync + 'static,
) -> Lab {
    let lab = Lab::scripted(script).await;
    lab.configure(json!({"spares": 0}));
    lab
}

fn kinds(transcript: &Value) -> Vec<&str> {
    let mut kinds: Vec<_> = transcript
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["event"]["type"].as_str().unwrap())
        .collect();
    kinds.dedup();
    kinds
}

async fn a_tool_runs_only_once_the_client_allows_it(provider: &str) {
    let lab = without_spares(|request| {
        let wants_it =
            request.latest().contains("Make a file") && !request.latest().contains("refused");
        if wants_it { Reply::shell(request, "touch made") } else { Reply::text(ANSWER) }
    })
    .await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta(provider, &["--model", "pane-model"])).await;
    for allow in [false, true] {
        client.input(&pane, "Make a file.").await;
        let asked = client.until(&pane, "permission_request").await;
        assert_eq!(asked["kind"], "execute");
        assert_eq!(client.call("listpanes", Value::Null).await[0]["status"], "waiting");
        client
            .call(
                "agentpermission",
                json!({"blockid": pane, "request_id": asked["requestId"], "allow": allow}),
            )
            .await;
        client.until(&pane, "done").await;
        assert_eq!(lab.sandbox.project.join("made").exists(), allow);
    }
    let transcript = client.transcript(&pane).await;
    assert!(
        kinds(&transcript).contains(&"tool_use") && kinds(&transcript).contains(&"tool_result"),
        "{transcript}"
    );
    assert_eq!(lab.api.requests().last().unwrap().model(), "pane-model");
    server.stop().await;
    lab.assert_nothing_is_left().await;
}

async fn the_conversation_continues_across_turns_and_a_restart(provider: &str) {
    let lab = without_spares(|_| Reply::text(ANSWER)).await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta(provider, &["-m", "pane-model"])).await;
    client
        .call("eventsub", json!({"event": "blockfile", "scopes": [format!("block:{pane}")]}))
        .await;
    assert_eq!(client.turn(&pane, "first-message").await, ANSWER);
    let raw = client.event("blockfile", &format!("block:{pane}")).await;
    assert_eq!(
        (&raw["zoneid"], &raw["filename"], &raw["fileop"]),
        (&json!(pane), &json!("output"), &json!("append"))
    );
    assert!(BASE64_STANDARD.decode(raw["data64"].as_str().unwrap()).unwrap().starts_with(b"{"));
    client.turn(&pane, "second-message").await;
    let before = client.transcript(&pane).await;
    server.stop().await;

    let server = lab.serve().await;
    let mut client = server.client().await;
    assert_eq!(client.transcript(&pane).await, before);
    client.call("eventsub", json!({"event": "agent_event", "allscopes": true})).await;
    client.turn(&pane, "third-message").await;
    let request = lab.api.request_with("third-message").await;
    assert_has(request.text(), "first-message");
    assert_has(request.text(), "second-message");
    assert_lacks(request.text(), "untrusted_conversation");
    assert_eq!(client.call("listpanes", Value::Null).await[0]["title"], "first-message");
    server.stop().await;
}

#[tokio::test]
async fn a_conversation_that_the_cli_has_lost_goes_on_from_the_transcript() {
    let lab = without_spares(|_| Reply::text(ANSWER)).await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta("claude", &[])).await;
    client.turn(&pane, "first-message").await;
    client
        .call(
            "setmeta",
            json!({"oref": format!("block:{pane}"), "meta": {"agentProvider": "codex"}}),
        )
        .await;
    client.turn(&pane, "second-message").await;
    let request = lab.api.request_with("second-message").await;
    assert_eq!(request.provider, "codex");
    assert_has(request.latest(), "user: first-message");
    server.stop().await;
}

async fn a_stopped_turn_gives_way_to_the_queued_one(provider: &str) {
    let lab = without_spares(|request| {
        if request.latest().contains("queued") {
            Reply::text(ANSWER)
        } else {
            Reply::text("Working").held(&CancellationToken::new())
        }
    })
    .await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta(provider, &["-m", "pane-model"])).await;
    for force in [false, true] {
        client.input(&pane, "endless").await;
        client.input(&pane, "queued").await;
        client.until(&pane, "assistant_text").await;
        client.call("agentstop", json!({"blockid": pane, "force": force})).await;
        assert_eq!(client.until(&pane, "error").await["kind"], "cancelled");
        assert_eq!(client.until(&pane, "done").await["response"], ANSWER);
    }
    client.call("deletesubblock", json!({"blockid": pane})).await;
    lab.assert_nothing_is_left().await;
    assert_eq!(client.call("listpanes", Value::Null).await, json!([]));
    server.stop().await;
}

async fn a_side_question_leaves_a_running_turn_as_it_was(provider: &str) {
    let release = CancellationToken::new();
    let held = release.clone();
    let lab = without_spares(move |request| match request {
        _ if is_side(request) => Reply::text(&format!(
            "About {}",
            request.latest().split("question: ").last().unwrap().split('?').next().unwrap()
        )),
        _ if request.follows_tool() => Reply::text("half-written").held(&held),
        _ if request.latest().contains("main-task") => Reply::shell(request, "echo tool-$((6*7))"),
        _ => Reply::text(ANSWER),
    })
    .await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let mut meta = lab.meta(provider, &[&BYPASS[..], &["--model=pane-model"]].concat());
    // Claude refuses its bypass to root, as which CI runs, outside a sandbox.
    meta["cmd:env"] = json!({"IS_SANDBOX": "1"});
    lab.sandbox
        .configure(
            "home/.gemini/settings.json",
            json!({"tools": {"allowed": ["run_shell_command"]}}),
        )
        .unwrap();
    let pane = client.pane(meta).await;
    client.input(&pane, "main-task").await;
    client.input(&pane, "queued-task").await;
    client.until(&pane, "assistant_text").await;
    let before = client.call("agentevents", json!({"blockid": pane})).await;

    let mut scopes = Vec::new();
    for name in ["one", "two", "three"] {
        scopes.push((
            name,
            client.start_asking(json!({"block_id": pane, "question": format!("{name}?")})).await,
        ));
    }
    client.follow(&[&format!("block:{pane}:btw:*")]).await;
    for (name, scope) in scopes {
        assert_eq!(client.answer(&scope).await.response(), format!("About {name}"));
    }
    let side = lab.api.request_with("Side question: one").await;
    for part in ["user: main-task", "tool-42", "agent: half-written", "still in progress"] {
        assert_has(side.latest(), part);
    }
    assert_has(side.latest(), "(queued, still waiting to reach the agent): queued-task");
    assert_eq!(side.model(), "pane-model");
    assert_eq!(client.call("agentevents", json!({"blockid": pane})).await, before);

    release.cancel();
    assert_eq!(client.until(&pane, "done").await["response"], "half-written");
    assert_eq!(client.until(&pane, "done").await["response"], ANSWER);
    let main = lab.api.requests().into_iter().filter(|request| !is_side(request));
    assert_eq!(main.filter(|request| request.latest().contains("queued-task")).count(), 1);
    assert_eq!(lab.btw(&["history", "--json"]).await.json(), json!([]));
    server.stop().await;
}

#[tokio::test]
async fn a_pane_and_its_side_questions_use_the_same_account() {
    let mut lab = without_spares(|request| {
        if is_side(request) || request.follows_tool() {
            Reply::text(ANSWER)
        } else {
            Reply::shell(request, "echo by-$GIT_AUTHOR_NAME-$TEAM")
        }
    })
    .await;
    lab.sandbox.env.remove("ANTHROPIC_API_KEY");
    for (folder, key) in [("ada", "key-ada"), ("work", "key-work"), ("home/.claude", "key-ambient")]
    {
        lab.sandbox
            .configure(
                &format!("{folder}/settings.json"),
                json!({"apiKeyHelper": format!("echo {key}")}),
            )
            .unwrap();
    }
    let ada = json!({"account_dir": lab.path("ada"), "git_name": "Ada", "env": {"TEAM": "core"}});
    lab.configure(json!({"identities": {"ada": ada, "lost": {"account_dir": lab.path("gone")}}, "permissionPolicy": "approve-all"}));
    let server = lab.serve().await;
    let mut client = server.client().await;
    let with = |key: &str, value: Value| {
        let mut meta = lab.meta("claude", &[]);
        meta[key] = value;
        meta
    };
    let last_key = || lab.api.requests().last().unwrap().headers["x-api-key"].clone();

    let pane = client.pane(with("agentId", "ada".into())).await;
    client.turn(&pane, "Who are you?").await;
    assert_has(lab.api.requests().last().unwrap().latest(), "by-Ada-core");
    assert_eq!(last_key(), "key-ada");
    for (meta, key) in [
        (with("agentId", "ada".into()), "key-ada"),
        (with("cmd:env", json!({"CLAUDE_CONFIG_DIR": lab.path("work")})), "key-work"),
        (with("agentId", "unbound".into()), "key-ambient"),
    ] {
        let pane = client.pane(meta).await;
        assert_eq!(client.ask(&pane, "why?").await.response(), ANSWER);
        assert_eq!(last_key(), key);
    }
    let pane = client.pane(with("agentId", "lost".into())).await;
    assert_has(client.ask(&pane, "why?").await.error("auth"), "will not use another account");
    let pane = client.pane(with("cmd:cwd", lab.path("gone").into())).await;
    client.ask(&pane, "why?").await.error("folder_missing");
    client.input(&pane, "Hello.").await;
    assert_eq!(client.until(&pane, "error").await["kind"], "folder_missing");
    server.stop().await;
}

#[tokio::test]
async fn the_answer_for_a_container_pane_says_that_the_hosts_cli_gave_it() {
    let lab = Lab::new().await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(json!({"agentMode": "container", "cmd": "/in/container/claude", "cmd:cwd": "/in/container"})).await;
    let answer = client.ask(&pane, "why?").await;
    assert_eq!(answer.response(), ANSWER);
    assert_has(answer.events("started")[0]["note"].to_string(), "The host's CLI answered");
    server.stop().await;
}

#[tokio::test]
async fn a_lease_keeps_a_second_server_from_running_the_same_pane() {
    let lab = without_spares(|_| Reply::text(ANSWER)).await;
    let (first, second) = (lab.serve().await, lab.serve().await);
    let (mut here, mut there) = (first.client().await, second.client().await);
    let pane = here.pane(lab.meta("claude", &[])).await;
    here.turn(&pane, "Hello.").await;
    for command in ["agentinput", "deletesubblock"] {
        assert_eq!(
            there.try_call(command, json!({"blockid": pane, "message": "Me too."})).await["kind"],
            "busy"
        );
    }
    first.stop().await;
    there.call("eventsub", json!({"event": "agent_event", "allscopes": true})).await;
    assert_eq!(there.turn(&pane, "Me too.").await, ANSWER);
    second.stop().await;
}
