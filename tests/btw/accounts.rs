//! btw follows the account: its models, its sign-in and its tokens.

use std::fs;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::{ANSWER, Lab, Ran, Reply, assert_has, patiently};

/// Serves `routes` on loopback, and returns the address.
async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

fn token(expires: u64) -> String {
    let account = json!({"chatgpt_plan_type": "pro", "chatgpt_account_id": "account"});
    let claims = json!({"exp": expires, "https://api.openai.com/auth": account});
    format!("e30.{}.unsigned", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

/// Signs Codex in to a made-up account at `api`.
fn sign_in(lab: &Lab, api: &str, expires: u64) {
    let tokens = json!({"id_token": token(expires), "access_token": token(expires), "refresh_token": "old", "account_id": "account"});
    let stored =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"});
    lab.sandbox.configure("home/.codex/auth.json", stored).unwrap();
    let provider =
        json!({"name": "OpenAI", "base_url": format!("{api}/v1"), "requires_openai_auth": true});
    let plain = json!({"enable_request_compression": false});
    let config = json!({"chatgpt_base_url": api, "model_providers": {"scripted": provider}, "features": plain});
    lab.sandbox.configure("home/.codex/config.toml", config).unwrap();
}

#[tokio::test]
async fn codex_falls_back_to_a_model_of_the_account_and_not_of_its_catalog() {
    let lab = Lab::scripted(|request| match request.model() {
        "accounts-own" => Reply::text(ANSWER),
        _ => Reply::error(
            400,
            "invalid",
            "This model is not supported when using a ChatGPT account.",
        ),
    })
    .await;
    let catalog =
        Ran::of(&mut lab.command("codex", &["debug", "models", "--bundled"])).await.json();
    let mut model = catalog["models"][0].clone();
    model["slug"] = "accounts-own".into();
    let api = lab.api.url.clone();
    let routes =
        Router::new().route("/v1/models", axum::routing::get(Json(json!({"models": [model]}))));
    let onward = async move |uri: Uri| {
        (StatusCode::TEMPORARY_REDIRECT, [("location", format!("{api}{uri}"))])
    };
    sign_in(&lab, &serve(routes.fallback(onward)).await, 4_102_444_800);
    assert_eq!(lab.ask("codex", &["why?"]).await.response(), ANSWER);
    assert_eq!(lab.api.requests().pop().unwrap().tools(), [] as [&str; 0]);
}

#[tokio::test]
async fn cancelling_keeps_the_token_that_codex_is_refreshing() {
    let (mut lab, began) = (Lab::new().await, Arc::new(Notify::new()));
    let begin = Arc::clone(&began);
    let refresh = async move || {
        begin.notify_one();
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        Json(json!({"access_token": token(4_102_444_800), "refresh_token": "renewed"}))
    };
    let issuer = serve(Router::new().fallback(refresh)).await;
    lab.sandbox.env.insert("CODEX_REFRESH_TOKEN_URL_OVERRIDE".into(), issuer);
    sign_in(&lab, &lab.api.url, 1000);
    let asking = lab.start("codex", &["why?"]);
    patiently(began.notified()).await;
    asking.signal(Signal::INT);
    asking.finish().await.0.error("cancelled");
    assert_has(fs::read_to_string(lab.path("home/.codex/auth.json")).unwrap(), "renewed");
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_403_from_bedrock_falls_back_to_the_inference_profile() {
    let mut lab = Lab::scripted(|request| {
        if request.path.contains("own-profile") {
            Reply::text(ANSWER)
        } else {
            Reply::error(403, "AccessDenied", "User is not authorized to perform this")
        }
    })
    .await;
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("CLAUDE_CODE_DISABLE_BEDROCK_CONTENT_TYPE_GUARD", "1"),
        ("AWS_REGION", "us-east-1"),
        ("ANTHROPIC_BEDROCK_BASE_URL", &lab.api.url),
        ("ANTHROPIC_MODEL", "own-profile"),
    ];
    lab.sandbox.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(lab.ask("claude", &["why?"]).await.response(), ANSWER);
    assert_has(&lab.api.requests()[0].path, "haiku");
    lab.ask("claude", &["--model", "haiku", "why?"]).await.error("auth");
}

#[tokio::test]
async fn gemini_with_no_usable_google_sign_in_opens_nothing_and_is_told_nothing() {
    let mut lab = Lab::new().await;
    let (input, opened) = (lab.path("input"), lab.path("opened"));
    lab.configure(json!({"cli": {"gemini": lab.script("gemini", &format!("[ \"$1\" = --version ] && exec echo 0.72.0\ntee {input} | gemini \"$@\""))}}));
    let browser = lab.script("xdg-open", &format!("touch {opened}"));
    // Its check of the token goes no further than this proxy, which refuses it.
    for (name, value) in [("BROWSER", &*browser), ("DISPLAY", ":99"), ("HTTPS_PROXY", &lab.api.url)]
    {
        lab.sandbox.env.insert(name.into(), value.into());
    }
    let settings = json!({"security": {"auth": {"selectedType": "oauth-personal"}}});
    lab.sandbox.configure("home/.gemini/settings.json", settings).unwrap();
    for stored in
        [None, Some(json!({"access_token": "made-up", "expiry_date": 4_102_444_800_000_u64}))]
    {
        if let Some(token) = stored {
            lab.sandbox.configure("home/.gemini/oauth_creds.json", token).unwrap();
        }
        assert_has(lab.ask("gemini", &["why?"]).await.error("auth"), "Google sign-in");
        let sent = fs::read_to_string(&input).unwrap();
        let methods: Vec<_> =
            sent.lines().map(|it| it.parse::<Value>().unwrap()["method"].take()).collect();
        assert_eq!(methods, ["initialize", "authenticate"]);
    }
    assert!(!fs::exists(opened).unwrap());
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn gemini_uses_a_sign_in_that_only_the_environment_selects() {
    let mut lab = Lab::new().await;
    lab.sandbox.configure("home/.gemini/settings.json", json!({"security": {}})).unwrap();
    lab.sandbox.env.retain(|name, _| !name.contains("GEMINI"));
    let variables = [
        ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
        ("GOOGLE_API_KEY", "vertex-key"),
        ("GOOGLE_VERTEX_BASE_URL", &lab.api.url),
    ];
    lab.sandbox.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(lab.ask("gemini", &["why?"]).await.response(), ANSWER);
    assert_eq!(lab.api.requests()[0].headers["x-goog-api-key"], "vertex-key");
}

#[tokio::test]
async fn gemini_answers_on_a_google_sign_in_that_holds() {
    let mut lab = Lab::new().await;
    let account = json!({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"});
    let content = json!({"role": "model", "parts": [{"text": ANSWER}]});
    let reply = json!({"response": {"candidates": [{"content": content, "finishReason": "STOP"}]}});
    let service = async move |uri: Uri, headers: HeaderMap| {
        assert_eq!(headers["authorization"], "Bearer made-up");
        if uri.path().contains(":stream") {
            format!("data: {reply}\n\n")
        } else {
            account.to_string()
        }
    };
    let service = serve(Router::new().fallback(service)).await;
    lab.sandbox.configure("home/.gemini/settings.json", json!({"security": {}})).unwrap();
    lab.sandbox.env.retain(|name, _| !name.contains("GEMINI"));
    let variables = [
        ("GOOGLE_GENAI_USE_GCA", "true"),
        ("GOOGLE_CLOUD_ACCESS_TOKEN", "made-up"),
        ("CODE_ASSIST_ENDPOINT", &service),
        // Its look-up of the user's name goes no further than this proxy.
        ("HTTPS_PROXY", &lab.api.url),
        ("NO_PROXY", "127.0.0.1"),
    ];
    lab.sandbox.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(lab.ask("gemini", &["why?"]).await.response(), ANSWER);
}
