//! What each real CLI makes of a model API that fails, and what btw makes of that.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{ANSWER, Lab, Reply, assert_has};

on_each_runner![
    a_401_ends_the_answer_without_the_clis_retries,
    a_missing_sign_in_says_how_to_sign_in,
    a_refused_explicit_model_is_an_error,
    a_429_shows_as_a_retry,
    a_500_shows_as_a_retry,
    a_cut_stream_never_passes_for_a_whole_answer,
    an_empty_answer_is_an_error,
];
on!(a_refused_cheap_model_falls_back_to_the_default: claude codex gemini opencode);

/// Gives `fault` to the first request, and then answers.
async fn failing_once(fault: Reply) -> Lab {
    let requests = AtomicUsize::new(0);
    Lab::scripted(move |_| {
        if requests.fetch_add(1, Ordering::Relaxed) == 0 {
            fault.clone()
        } else {
            Reply::text(ANSWER)
        }
    })
    .await
}

async fn a_401_ends_the_answer_without_the_clis_retries(provider: &str) {
    let lab = Lab::scripted(|_| Reply::status(401)).await;
    assert_has(lab.ask(provider, &["why?"]).await.error("auth"), "not signed in");
    assert!(lab.api.requests().len() <= 3, "{}", lab.api.requests().len());
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn one_401_leaves_room_for_a_token_refresh() {
    for provider in ["claude", "codex"] {
        assert_eq!(
            failing_once(Reply::status(401)).await.ask(provider, &["why?"]).await.response(),
            ANSWER
        );
    }
}

async fn a_missing_sign_in_says_how_to_sign_in(provider: &str) {
    // opencode cannot know that a provider of the user's wants a key.
    let mut lab = Lab::scripted(|request| match request.provider {
        "opencode" => Reply::error(401, "authentication_error", "x-api-key header is required"),
        _ => Reply::text(ANSWER),
    })
    .await;
    lab.sandbox.env.retain(|name, _| !name.ends_with("_API_KEY"));
    assert_has(lab.ask(provider, &["why?"]).await.error("auth"), &format!("Run `{provider}"));
}

async fn a_refused_explicit_model_is_an_error(provider: &str) {
    let lab = Lab::scripted(|request| {
        if request.model() == "no-such" { Reply::status(404) } else { Reply::text(ANSWER) }
    })
    .await;
    assert_has(
        lab.ask(provider, &["--model", "no-such", "why?"]).await.error("model_refused"),
        "--model",
    );
    assert!(lab.api.requests().iter().all(|request| request.model() == "no-such"));
}

async fn a_refused_cheap_model_falls_back_to_the_default(provider: &str) {
    let is_cheap =
        |model: &str| ["haiku", "luna", "flash-lite"].iter().any(|name| model.contains(name));
    let lab = Lab::scripted(move |request| {
        if is_cheap(request.model()) { Reply::status(404) } else { Reply::text(ANSWER) }
    })
    .await;
    let small = json!({"small_model": "scripted/haiku", "provider": {"scripted": {"models": {"haiku": {}}}}});
    lab.sandbox.configure("shop/opencode.json", small).unwrap();
    lab.trust_project().await;
    assert_eq!(lab.ask(provider, &["why?"]).await.response(), ANSWER);
    let requests = lab.api.requests();
    assert!(is_cheap(requests[0].model()), "{}", requests[0].model());
    assert!(requests.iter().all(|request| request.tools().is_empty()));
    lab.assert_nothing_is_left().await;
}

async fn a_429_shows_as_a_retry(provider: &str) {
    check_retry(provider, 429).await;
}

async fn a_500_shows_as_a_retry(provider: &str) {
    check_retry(provider, 500).await;
}

#[tokio::test]
async fn reading_on_codex_survives_a_429() {
    let lab = failing_once(Reply::status(429)).await;
    let answer = lab.ask("codex", &["--read", "why?"]).await;
    assert_eq!(answer.response(), ANSWER);
    assert_has(answer.events("status")[0]["message"].to_string(), "429");
    assert_has(lab.api.requests()[1].latest(), "Side question: why?");
    lab.assert_nothing_is_left().await;
}

async fn check_retry(provider: &str, status: u16) {
    let lab = failing_once(Reply::status(status)).await;
    let answer = lab.ask(provider, &["--model", "scripted-model", "why?"]).await;
    assert_eq!(answer.response(), ANSWER);
    assert_has(
        answer.events("status").first().expect("a status")["message"].to_string(),
        "retrying",
    );
}

async fn a_cut_stream_never_passes_for_a_whole_answer(provider: &str) {
    let lab = failing_once(Reply { cut: true, ..Reply::text("Half of an") }).await;
    let answer = lab.ask(provider, &["why?"]).await;
    assert_eq!(answer.response(), ANSWER, "{answer:#?}");
}

#[tokio::test]
async fn gemini_giving_up_on_a_cut_stream_is_an_error() {
    let lab = Lab::scripted(|_| Reply { cut: true, ..Reply::text("Half of an") }).await;
    assert_has(lab.ask("gemini", &["why?"]).await.error("api"), "cut");
}

async fn an_empty_answer_is_an_error(provider: &str) {
    let lab = Lab::scripted(|_| Reply::default()).await;
    assert_has(lab.ask(provider, &["why?"]).await.error("empty_answer"), "Ask again");
}
