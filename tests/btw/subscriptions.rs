//! Subscription sign-in, as far as made-up tokens can show it. No token is ever refreshed.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;

use crate::support::{ANSWER, Lab};

const YEAR_2100: u64 = 4_102_444_800;

async fn check(mut lab: Lab, provider: &str, file: &str, token: &str) {
    lab.sandbox.env.retain(|name, _| !name.ends_with("_API_KEY"));
    assert_eq!(lab.ask(provider, &["--timeout", "60", "why?"]).await.response(), ANSWER);
    let request = lab.api.requests().pop().unwrap();
    assert_eq!(request.headers["authorization"], format!("Bearer {token}"));
    assert_eq!(request.tools(), [] as [&str; 0]);
    assert_eq!(lab.sandbox.holding(token), [Path::new(file)]);
}

#[tokio::test]
async fn claude_uses_its_stored_token_and_declares_no_tool() {
    let (lab, file, token) = (Lab::new().await, "home/.claude/.credentials.json", "made-up-token");
    let stored = json!({"claudeAiOauth": {
        "accessToken": token,
        "refreshToken": "unused",
        "expiresAt": YEAR_2100 * 1000,
        "scopes": ["user:inference", "user:profile", "user:mcp_servers"],
        "subscriptionType": "max",
    }});
    lab.sandbox.configure(file, stored).unwrap();
    check(lab, "claude", file, token).await;
}

#[tokio::test]
async fn codex_uses_its_stored_token_and_declares_no_tool() {
    let (lab, file) = (Lab::new().await, "home/.codex/auth.json");
    let account = json!({"chatgpt_plan_type": "pro", "chatgpt_account_id": "account"});
    let claims = json!({"exp": YEAR_2100, "https://api.openai.com/auth": account});
    let token = format!("e30.{}.unsigned", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "unused", "account_id": "account"});
    let stored =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"});
    lab.sandbox.configure(file, stored).unwrap();
    let provider = json!({"name": "OpenAI", "base_url": format!("{}/v1", lab.api.url), "requires_openai_auth": true});
    let routing =
        json!({"chatgpt_base_url": lab.api.url, "model_providers": {"scripted": provider}});
    lab.sandbox.configure("home/.codex/config.toml", routing).unwrap();
    // Signed in, Codex compresses its requests, which the scripted API cannot read.
    let plain = json!({"features": {"enable_request_compression": false}});
    lab.sandbox.configure("home/.codex/config.toml", plain).unwrap();
    check(lab, "codex", file, &token).await;
}
