//! States that no log tells: an agent at a dialog, or one whose background agent is at work.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::more_agents::{Reaper, reaches, set_up};
use crate::status::states;
use crate::support::terminal::Terminal;
use crate::support::tmux::Tmux;
use crate::support::{Lab, Reply, assert_has, assert_lacks, until};

on!(an_agent_that_asks_for_trust_is_waiting_until_it_has_it: claude codex gemini copilot qwen pi);

async fn running(lab: &Lab, wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let parse = |listed: &str| serde_json::from_str::<Vec<Value>>(listed).unwrap();
    parse(&lab.until_printed(&["status", "--json"], |it| wanted(&parse(it))).await)
}

/// A lab in which no agent has been told whether to trust the project.
async fn untrusting_lab() -> Lab {
    let mut lab = crate::status::lab().await;
    set_up(&mut lab);
    let security = json!({"auth": {"selectedType": "anthropic"}, "folderTrust": {"enabled": true}});
    for (file, keys) in [
        ("home/.claude.json", json!({"projects": {}})),
        ("home/.codex/config.toml", json!({"projects": {}})),
        ("home/.copilot/config.json", json!({"trustedFolders": []})),
        ("home/.qwen/settings.json", json!({"security": security})),
        ("shop/.pi/settings.json", json!({})),
    ] {
        lab.sandbox.configure(file, keys).unwrap();
    }
    lab.write("home/.gemini/trustedFolders.json", "{}");
    lab
}

async fn an_agent_that_asks_for_trust_is_waiting_until_it_has_it(agent: &str) {
    let lab = untrusting_lab().await;
    let tmux = Tmux::start(&lab, &[agent]).await;
    let is_asking = |all: &[Value]| all.iter().any(|it| it["doing"] == "Trust this folder?");
    let [found] = &running(&lab, is_asking).await[..] else { panic!("it is listed twice") };
    assert_eq!(
        json!([found["provider"], found["state"], found["folder"], found["tmux"]["pane"]]),
        json!([agent, "waiting", lab.path("shop"), "%0"])
    );

    // Where the screen cannot be read, only an agent that records every answer is known to wait.
    let mut blind = lab.command(crate::support::BTW, &["status", "--json"]);
    let listed = crate::support::Ran::of(blind.env("PATH", "/none")).await.json();
    let is_unsure = matches!(agent, "copilot" | "pi");
    assert_eq!(
        json!([listed[0]["state"], listed[0]["mayBeWaiting"], listed[0]["tmux"], listed[1]]),
        json!([if is_unsure { "working" } else { "waiting" }, is_unsure, null, null])
    );

    if agent == "claude" {
        until(|| {
            let is_chosen = tmux.screen("%0").contains("❯ Yes");
            if !is_chosen {
                tmux.run(&["send-keys", "-t", "%0", "Down"]);
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            is_chosen
        })
        .await;
    }
    // Gemini leaves its dialog on the screen.
    let is_answered = |screen: String| {
        let questions = ["Trust this", "you trust", "Trust project"];
        // While an agent draws anew, its screen has neither a question nor an input.
        let has_input = ["❯", "Ask Codex", "Type your message", "scripted-model"]
            .iter()
            .any(|it| screen.contains(it));
        screen.contains("restarting")
            || has_input && questions.iter().all(|it| !screen.contains(it))
    };
    tmux.enter_until("%0", || is_answered(tmux.screen("%0"))).await;
    running(&lab, |all| matches!(all, [only] if only["state"] == "idle")).await;
    assert_lacks(lab.btw(&["sessions"]).await.stderr, "layout");
}

#[tokio::test]
async fn outside_tmux_the_dialog_is_listed_but_no_headless_or_sealed_cli_is() {
    let lab = untrusting_lab().await;
    let _reaper = Reaper(&lab);
    let _asking = lab.start("claude", &["long-task"]);
    let _server = Terminal::run(&lab, "claude", &["mcp", "serve"]);
    let _print = Terminal::run(&lab, "claude", &["-p", "--no-session-persistence", "long-task"]);
    until(|| lab.api.requests().len() >= 2).await;
    let terminal = Terminal::run(&lab, "claude", &[]);
    terminal.shows("Yes, I trust this folder").await;
    assert_eq!(states(&lab, &["waiting"]).await[0]["pid"], terminal.child.process_id().unwrap());
}

#[tokio::test]
async fn pi_waits_at_an_extensions_dialog() {
    let mut lab = Lab::scripted(|request| Reply::shell(request, "touch begun; sleep 60")).await;
    set_up(&mut lab);
    let extension = r#"export default (pi) => pi.on("tool_call", async (_, { ui }) => {
        await ui.confirm("Run it?", "It sleeps.");
        await ui.custom((_tui, _theme, _keys, done) => ({ render: () => ["Drawn by hand"], invalidate() {}, handleInput: done }));
    });"#;
    lab.write("home/.pi/agent/extensions/ask.js", extension);
    let tmux = Tmux::start(&lab, &["pi", "Sleep."]).await;
    tmux.shows("%0", "Run it?").await;
    reaches(&lab, "waiting", "touch begun").await;
    let mut blind = lab.command(crate::support::BTW, &["status"]);
    assert_has(
        crate::support::Ran::of(blind.env("PATH", "/none")).await.ok(),
        "working or waiting",
    );

    tmux.enter_until("%0", || tmux.screen("%0").contains("Drawn by hand")).await;
    assert_eq!(reaches(&lab, "working", "touch begun").await["mayBeWaiting"], true);
    tmux.enter_until("%0", || lab.sandbox.project.join("begun").exists()).await;
    running(&lab, |all| all[0]["state"] == "working" && all[0]["mayBeWaiting"] == false).await;
}

#[tokio::test]
async fn copilot_is_working_while_its_background_agent_is() {
    let release = CancellationToken::new();
    let held = release.clone();
    let mut lab = Lab::scripted(move |request| match request.turns()[0].to_string() {
        first if first.contains("helpers-task") => Reply::text("Helped.").held(&held),
        _ if request.text().contains("has finished processing") => Reply::text("It has reported."),
        _ if request.follows_tool() || request.tools().is_empty() => Reply::text("It is under way."),
        _ => Reply::tool(
            "task",
            json!({"name": "helper", "description": "Helper", "prompt": "helpers-task", "agent_type": "general-purpose", "mode": "background"}),
        ),
    })
    .await;
    set_up(&mut lab);
    let _tmux = Tmux::start(&lab, &["copilot", "-i", "Delegate."]).await;
    assert_eq!(reaches(&lab, "working", "It is under way.").await["mayBeWaiting"], false);
    release.cancel();
    reaches(&lab, "idle", "It has reported.").await;
    assert_lacks(lab.btw(&["sessions"]).await.stderr, "layout");
}
