//! A conversation goes only to the provider that already holds it.

use std::fs;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::many_providers::{add_private_provider, remove_private_provider};
use crate::support::{ANSWER, Chunks, Lab, Ran, Reply, assert_has, is_side, until};

on!(a_terminal_session_is_answered_on_its_own_provider: pi opencode);

async fn ask(lab: &Lab, flags: &[&str]) -> Chunks {
    lab.btw(&[&["ask", "--json"], flags, &["why?"]].concat()).await.chunks()
}

/// Whether the latest request held the conversation, and went to the private provider.
fn went_private(lab: &Lab) -> bool {
    let request = lab.api.requests().pop().unwrap();
    assert_has(request.text(), "secret-task");
    assert_has(request.text(), "why?");
    request.path.contains("/private/")
}

#[track_caller]
fn assert_refused(answer: &Chunks, route: &str) {
    assert_has(answer.error("config"), route);
    assert_has(answer.error("config"), "--provider");
    assert_eq!(answer.events("error")[0]["reason"], "route");
}

#[tokio::test]
async fn codex_answers_on_the_provider_of_the_profile_that_the_agent_ran_with() {
    const PROFILE: &str = "home/.codex/local.config.toml";
    let lab = Lab::new().await;
    let private = json!({"name": "Private", "base_url": format!("{}/private/v1", lab.api.url)});
    let profile = json!({"model": "own", "model_provider": "private", "model_providers": {"private": private}});
    lab.sandbox.configure(PROFILE, profile).unwrap();
    Ran::of(&mut lab.command("codex", &["exec", "--profile", "local", "secret-task"])).await.ok();
    for flags in [&[][..], &["--read"], &["--model", "other"], &["--provider", "codex"]] {
        assert_eq!(ask(&lab, flags).await.response(), ANSWER, "{flags:?}");
        assert!(went_private(&lab), "{flags:?}");
    }

    // A spare for the default provider is no short cut.
    let server = lab.serve().await;
    lab.ask("codex", &["--model", "own", "first"]).await.response();
    assert!(!ask(&lab, &["--model", "own"]).await.was_warm() && went_private(&lab));
    server.stop().await;

    fs::remove_file(lab.path(PROFILE)).unwrap();
    let sent = lab.api.requests().len();
    for flags in [&[][..], &["--read"]] {
        assert_refused(&ask(&lab, flags).await, "\"private\"");
    }
    assert_eq!(lab.api.requests().len(), sent);
    for flags in [&["--provider", "codex"][..], &["--provider", "codex", "--read"]] {
        assert_eq!(ask(&lab, flags).await.response(), ANSWER, "{flags:?}");
        assert!(!went_private(&lab));
    }
}

#[tokio::test]
async fn claude_behind_a_gateway_that_only_the_agents_shell_had_is_refused() {
    let mut lab = Lab::new().await;
    let gateway = format!("{}/private", lab.api.url);
    lab.sandbox.env.remove("ANTHROPIC_BASE_URL");
    // Nothing gets further than this proxy, should the refusal ever fail.
    for (name, value) in [("HTTPS_PROXY", &*lab.api.url), ("NO_PROXY", "127.0.0.1")] {
        lab.sandbox.env.insert(name.into(), value.into());
    }
    let mut agent = lab.command("claude", &["-p", "secret-task"]);
    Ran::of(agent.env("ANTHROPIC_BASE_URL", &gateway)).await.ok();
    for flags in [&[][..], &["--read"]] {
        let answer = ask(&lab, flags).await;
        assert_refused(&answer, "ANTHROPIC_BASE_URL");
        assert!(answer.events("started").is_empty());
    }

    lab.configure(json!({"btw": {"provider": {"claude": "codex"}}}));
    assert_eq!(ask(&lab, &[]).await.events("started")[0]["provider"], "codex");
    assert!(!went_private(&lab));

    lab.configure(json!({"btw": {}}));
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": gateway}});
    lab.sandbox.configure("home/.claude/settings.json", settings).unwrap();
    assert_eq!(ask(&lab, &[]).await.response(), ANSWER);
    assert!(went_private(&lab));
}

async fn a_terminal_session_is_answered_on_its_own_provider(cli: &str) {
    let lab = Lab::new().await;
    add_private_provider(&lab, cli);
    let verb = if cli == "pi" { "--print" } else { "run" };
    let task = [verb, "--model", "private/scripted-model", "secret-task"];
    Ran::of(&mut lab.command(cli, &task)).await.ok();
    for (flags, reads) in [(&[][..], false), (&["--read"], true)] {
        assert_eq!(ask(&lab, flags).await.response(), ANSWER, "{flags:?}");
        assert!(went_private(&lab), "{flags:?}");
        assert_eq!(lab.api.requests().pop().unwrap().tools().contains(&"read".into()), reads);
    }
    assert_eq!(lab.btw(&["sessions", "--json"]).await.json().as_array().unwrap().len(), 1);

    remove_private_provider(&lab, cli);
    let sent = lab.api.requests().len();
    for flags in [&[][..], &["--read"]] {
        assert_refused(&ask(&lab, flags).await, "\"private\"");
    }
    assert_eq!(lab.api.requests().len(), sent);
    assert_eq!(ask(&lab, &["--provider", cli]).await.response(), ANSWER);
    assert!(!went_private(&lab));
}

#[tokio::test]
async fn a_thread_that_was_resumed_on_another_provider_stays_there_however_long_ago() {
    let lab = Lab::new().await;
    let private = json!({"name": "Private", "base_url": format!("{}/private/v1", lab.api.url)});
    let profile = json!({"model_provider": "private", "model_providers": {"private": private}});
    lab.sandbox.configure("home/.codex/local.config.toml", profile).unwrap();
    Ran::of(&mut lab.command("codex", &["exec", "open-task"])).await.ok();
    let resume = ["exec", "--profile", "local", "resume", "--last", "secret-task"];
    Ran::of(&mut lab.command("codex", &resume)).await.ok();
    assert!(lab.api.requests().pop().unwrap().path.contains("/private/"));

    let log = lab.btw(&["sessions", "--json"]).await.json()[0]["path"].take();
    let log = log.as_str().unwrap();
    let content = [json!({"type": "output_text", "text": "More work. ".repeat(9000)})];
    let later = [
        json!({"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": content}}),
        json!({"type": "turn_context", "payload": {"model": "own"}}),
    ];
    fs::write(log, format!("{}{}\n{}\n", fs::read_to_string(log).unwrap(), later[0], later[1]))
        .unwrap();
    assert_eq!(ask(&lab, &[]).await.response(), ANSWER);
    assert!(went_private(&lab));
}

#[tokio::test]
async fn a_kind_of_route_that_btw_does_not_know_is_refused() {
    let lab = Lab::new().await;
    let log = include_str!("../fixtures/claude.jsonl").replace("customEndpoint", "gateway");
    let log = lab.write("log.jsonl", &log);
    assert_refused(&ask(&lab, &["-s", &log]).await, "\"gateway\"");
    assert!(lab.api.requests().is_empty());
    assert_eq!(ask(&lab, &["-s", &log, "--provider", "claude"]).await.response(), ANSWER);
}

#[tokio::test]
async fn agents_on_a_projects_gateway_or_another_account_are_found_and_asked_about_apart() {
    let never = CancellationToken::new();
    let lab = Lab::scripted(move |request| {
        if is_side(request) { Reply::text(ANSWER) } else { Reply::text("So far").held(&never) }
    })
    .await;
    let gateway = |name| json!({"env": {"ANTHROPIC_BASE_URL": format!("{}/{name}", lab.api.url)}});
    lab.sandbox.configure("bank/.claude/settings.json", gateway("bank")).unwrap();
    let trusted = json!({"projects": {lab.path("bank"): {"hasTrustDialogAccepted": true}}});
    lab.sandbox.configure("home/.claude.json", trusted).unwrap();
    lab.sandbox.configure("home/work/settings.json", gateway("work")).unwrap();
    let mut agents =
        ["shop-task", "bank-task", "work-task"].map(|it| lab.command("claude", &["-p", it]));
    agents[1].current_dir(lab.path("bank"));
    agents[2].env("CLAUDE_CONFIG_DIR", lab.path("home/work"));
    let _running = agents.map(|mut agent| agent.spawn().unwrap());
    until(|| lab.api.requests().len() >= 3).await;
    lab.until_printed(&["status", "--json"], |all| all.matches(r#"-task""#).count() >= 6).await;

    lab.btw(&["--all", "why?"]).await.ok();
    lab.btw(&["-s", "work-task", "why?"]).await.ok();
    let asked: Vec<_> = lab.api.requests().into_iter().filter(is_side).collect();
    assert_eq!(asked.len(), 4);
    for (request, name) in asked.iter().flat_map(|it| [(it, "bank"), (it, "work")]) {
        assert_eq!(request.text().contains(&format!("{name}-task")), request.path.contains(name));
    }
}
