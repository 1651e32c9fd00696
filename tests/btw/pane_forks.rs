//! A fork has all that its parent had, and knows how its parent stands.

use serde_json::{Value, json};

use crate::pane_edges::{lab, next_request, stop};
use crate::support::tmux::Tmux;
use crate::support::{BTW, Client, Ran, assert_has, assert_lacks, until};

on_each_cli![a_fork_in_mid_reply_or_after_a_stop_has_what_the_pane_showed];
on_each_runner![a_terminal_fork_has_a_name_and_the_thread_of_its_parent];

async fn fork(client: &mut Client, parent: &str) -> String {
    client.call("forkpane", json!({"block_id": parent})).await["sessionId"].as_str().unwrap().into()
}

async fn titles(client: &mut Client) -> Vec<String> {
    let panes = client.call("listpanes", Value::Null).await;
    let titles = panes.as_array().unwrap().iter().filter_map(|it| it["title"].as_str());
    let mut titles: Vec<_> = titles.map(String::from).collect();
    titles.sort();
    titles
}

async fn a_fork_in_mid_reply_or_after_a_stop_has_what_the_pane_showed(cli: &str) {
    let lab = lab().await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let parent = client.pane(lab.meta(cli, &["-m", "pane-model"])).await;
    client.turn(&parent, "first-task").await;
    client.input(&parent, "long-task").await;
    client.until(&parent, "assistant_text").await;
    for (id, message) in [("1", "queued-one"), ("2", "queued-two")] {
        client
            .call("agentinput", json!({"blockid": parent, "message": message, "message_id": id}))
            .await;
    }
    let running = fork(&mut client, &parent).await;
    for id in ["1", "2"] {
        client.call("agentwithdraw", json!({"blockid": parent, "message_id": id})).await;
    }
    stop(&mut client, &parent).await;
    let stopped = fork(&mut client, &parent).await;
    let nested = fork(&mut client, &stopped).await;

    let shown = client.transcript(&parent).await;
    let copy = client.transcript(&nested).await;
    for (own, copied) in shown.as_array().unwrap().iter().zip(copy.as_array().unwrap()) {
        assert_eq!((&own["seq"], &own["event"]), (&copied["seq"], &copied["event"]));
    }
    assert_lacks(copy.to_string(), "untrusted_conversation");
    for (pane, fate) in [
        (&running, "goes on with its turn"),
        (&stopped, "I stopped its last turn"),
        (&nested, "I stopped its last turn"),
    ] {
        let request = next_request(&lab, &mut client, pane, "fork-task").await;
        for part in ["reply-to-first", "ran-42", "half-written", fate] {
            assert_has(&request, part);
        }
        assert_eq!(lab.api.requests().last().unwrap().model(), "pane-model");
        let queued: Vec<_> =
            request.match_indices("queued-").map(|(at, _)| &request[at + 7..at + 10]).collect();
        assert_eq!(queued, if *pane == running { &["one", "two"][..] } else { &[] });
    }
    let names = ["Fork 2: first-task", "Fork 3: first-task", "Fork: first-task", "first-task"];
    assert_eq!(titles(&mut client).await, names);
    server.stop().await;
}

#[tokio::test]
async fn a_forked_panes_citations_lead_to_the_same_entries() {
    let lab = lab().await;
    Ran::of(&mut lab.command("claude", &["-p", "first-task"])).await.ok();
    let server = lab.serve().await;
    let mut client = server.client().await;
    let parent = lab.btw(&["sessions", "--json"]).await.json()[0]["id"].take();
    let parent = format!("terminal-{}", parent.as_str().unwrap());
    client.ask_with(json!({"block_id": parent, "question": "why?", "history": true})).await;
    let pane = fork(&mut client, &parent).await;
    let thread = client.call("sidethread", json!({"block_id": pane})).await;
    let number = &thread[0]["cited"][0];
    assert_eq!(thread[0]["answer"], format!("side-answer [#{number}]"));
    let events = client.transcript(&pane).await;
    let cited = events.as_array().unwrap().iter().find(|it| it["seq"] == *number).unwrap();
    assert_has(cited.to_string(), "first-task");

    let empty = client.pane(lab.meta("claude", &[])).await;
    fork(&mut client, &empty).await;
    assert_eq!(titles(&mut client).await, ["Fork 1", "Fork: first-task"]);
    server.stop().await;
}

async fn a_terminal_fork_has_a_name_and_the_thread_of_its_parent(cli: &str) {
    let lab = lab().await;
    let (args, model): (&[_], _) = match cli {
        "codex" => (&["exec", "-m", "own-model"], Some("own-model")),
        "opencode" => (&["run", "--title", "first-task"], None),
        _ => (&["-p"], None),
    };
    Ran::of(&mut lab.command(cli, &[args, &["first-task"]].concat())).await.ok();
    lab.btw(&["ask", "side-question"]).await.ok();
    let tmux = Tmux::start(&lab, &[BTW, "fork"]).await;
    tmux.shows("%0", "reply-to-first").await;
    let sessions = lab.btw(&["sessions", "--json"]).await.json();
    let fork = sessions.as_array().unwrap().iter().find(|it| it["title"] == "Fork: first-task");
    let fork = fork.unwrap_or_else(|| panic!("{sessions}"))["id"].as_str().unwrap();
    let history = lab.btw(&["history", "--json"]).await.json();
    assert_eq!(history[1]["conversation"], format!("terminal-{fork}"));
    let number = history[1]["cited"][0].to_string();
    assert_has(lab.btw(&["show", "-s", fork, &number]).await.ok(), "first-task");
    assert_has(lab.btw(&["show", "-s", fork, "4"]).await.ok(), &format!("side-answer [#{number}]"));
    if let Some(model) = model {
        tmux.run(&["send-keys", "-l", "fork-task"]);
        tmux.enter_until("%0", || tmux.screen("%0").contains("reply-to-fork")).await;
        assert_eq!(lab.api.request_with("fork-task").await.model(), model);
    }
}

#[tokio::test]
async fn a_fork_that_is_interrupted_leaves_no_session() {
    let lab = lab().await;
    Ran::of(&mut lab.command("codex", &["exec", "first-task"])).await.ok();
    let (started, go) = (lab.path("started"), lab.path("go"));
    let slow =
        format!("touch {started}\nuntil [ -e {go} ]; do sleep 0.05; done\nexec codex \"$@\"");
    lab.configure(json!({"cli": {"codex": lab.script("slow", &slow)}}));
    let tmux = Tmux::start(&lab, &["sh"]).await;
    tmux.run(&["send-keys", &format!("{BTW} fork"), "Enter"]);
    until(|| std::fs::exists(&started).unwrap()).await;
    tmux.run(&["send-keys", "C-c"]);
    tmux.shows("%0", "^C").await;
    lab.write("go", "");
    tmux.shows("%0", "cancelled").await;
    assert_eq!(lab.sandbox.files("home/.codex/sessions").len(), 1);
}
