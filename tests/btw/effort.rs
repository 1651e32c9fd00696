//! A side question thinks briefly, whatever the user's CLI is set to.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::terminal::Terminal;
use crate::support::{ANSWER, Lab, Reply, Request};

on_each_runner![
    the_effort_is_low_unless_it_is_raised_or_inherited,
    thinking_is_announced_and_voids_nothing,
    a_model_that_refuses_the_effort_answers_with_its_own,
];

/// A home in which each CLI is set to think hard, and Codex to pay for speed.
fn think_hard(lab: &Lab) {
    let thinking = json!({"generateContentConfig": {"thinkingConfig": {"thinkingLevel": "HIGH"}, "tools": [{"googleSearch": {}}]}});
    let overrides = json!([{"match": {"model": "chat-base-3"}, "modelConfig": thinking}]);
    for (file, keys) in [
        (".claude/settings.json", json!({"env": {"CLAUDE_CODE_EFFORT_LEVEL": "high"}})),
        (
            ".codex/config.toml",
            json!({"model_reasoning_effort": "high", "service_tier": "priority"}),
        ),
        (".gemini/settings.json", json!({"modelConfigs": {"customOverrides": overrides}})),
        (".pi/agent/settings.json", json!({"defaultThinkingLevel": "high"})),
        (
            ".local/state/opencode/model.json",
            json!({"variant": {"scripted/scripted-model": "high"}}),
        ),
    ] {
        lab.sandbox.configure(&format!("home/{file}"), keys).unwrap();
    }
}

fn effort(request: &Request) -> String {
    let places = [
        "/output_config/effort",
        "/reasoning/effort",
        "/generationConfig/thinkingConfig/thinkingLevel",
    ];
    let level = places.iter().find_map(|place| request.body.pointer(place)?.as_str());
    level.unwrap_or("none").to_lowercase()
}

async fn the_effort_is_low_unless_it_is_raised_or_inherited(provider: &str) {
    let lab = Lab::new().await;
    think_hard(&lab);
    let asked = async |flags: &[&str]| {
        assert_eq!(lab.ask(provider, &[flags, &["why?"]].concat()).await.response(), ANSWER);
        let request = lab.api.requests().pop().unwrap();
        assert!(flags.contains(&"--read") || request.tools().is_empty());
        (effort(&request), request.body["service_tier"] == "priority")
    };
    assert_eq!(asked(&[]).await, ("low".into(), false));
    assert_eq!(asked(&["--read"]).await, ("low".into(), false));
    lab.configure(json!({"effort": "medium"}));
    assert_eq!(asked(&[]).await, ("medium".into(), false));
    assert_eq!(asked(&["--effort", "inherit"]).await, ("high".into(), provider == "codex"));
}

#[tokio::test]
async fn a_spare_is_not_used_for_another_effort_and_a_level_that_a_model_lacks_is_lowered() {
    let lab = Lab::new().await;
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta("codex", &["--model", "gpt-5.5"])).await;
    client.warm(&pane).await;
    let scope =
        client.start_asking(json!({"block_id": pane, "question": "why?", "effort": "max"})).await;
    client.follow(&["**"]).await;
    assert!(!client.answer(&scope).await.was_warm());
    assert_eq!(effort(&lab.api.requests()[0]), "xhigh");
    server.stop().await;
}

#[tokio::test]
async fn a_claude_model_with_no_levels_gets_a_small_budget() {
    let lab = Lab::new().await;
    lab.ask("claude", &["--model", "claude-haiku-4-5", "why?"]).await;
    assert_eq!(lab.api.requests()[0].body["thinking"]["budget_tokens"], 1024);
}

async fn thinking_is_announced_and_voids_nothing(provider: &str) {
    let thought = Some("**Plan**\nA private thought.".into());
    let lab =
        Lab::scripted(move |_| Reply { reasoning: thought.clone(), ..Reply::text(ANSWER) }).await;
    let answer = lab.ask(provider, &["why?"]).await;
    let mut kinds: Vec<&Value> = answer.0.iter().map(|chunk| &chunk["event"]["type"]).collect();
    kinds.dedup_by(|next, last| next == last && *last == "assistant_text");
    assert_eq!(kinds, ["started", "thinking", "assistant_text", "cost", "done"]);
}

async fn a_model_that_refuses_the_effort_answers_with_its_own(provider: &str) {
    let lab = Lab::scripted(|request| match &*effort(request) {
        "low" => {
            Reply::error(400, "invalid_request_error", "This reasoning effort is unavailable.")
        }
        _ => Reply::text(ANSWER),
    })
    .await;
    think_hard(&lab);
    assert_eq!(lab.ask(provider, &["why?"]).await.response(), ANSWER);
}

/// A thought that never ends.
pub fn pondering() -> Reply {
    Reply { reasoning: Some("Hm.".into()), ..Reply::default() }.held(&CancellationToken::new())
}

#[tokio::test]
async fn the_spinner_and_the_overlay_say_that_the_model_is_thinking() {
    let lab = Lab::scripted(|_| pondering()).await;
    let mut one_shot = Terminal::open(&lab, &["--no-context", "why?"]);
    one_shot.shows("thinking").await;
    let mut overlay = Terminal::on_a_conversation(&lab).await;
    overlay.press("why?\r", "Thinking").await;
    one_shot.child.kill().unwrap();
    overlay.child.kill().unwrap();
}
