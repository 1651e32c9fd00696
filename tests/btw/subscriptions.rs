//! Subscription sign-in, as far as made-up tokens can show it.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::support::{ANSWER, Lab, ROOT, Ran, patiently, until};

// Codex has a test of its own, among the accounts.
on!(an_interruption_keeps_the_token_that_is_being_refreshed: claude pi opencode);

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

/// Signs `provider` in with a token that has expired, and returns the file that holds it.
fn sign_in_long_ago(lab: &Lab, provider: &str) -> &'static str {
    let set = |file, keys| lab.sandbox.configure(file, keys).unwrap();
    let account = json!({"type": "oauth", "access": "old", "refresh": "spent-token", "expires": 1});
    let (file, stored) = match provider {
        "claude" => {
            let account = json!({"accessToken": "old", "refreshToken": "spent-token", "expiresAt": 1, "scopes": ["user:inference"]});
            ("home/.claude/.credentials.json", json!({"claudeAiOauth": account}))
        }
        "gemini" => {
            let security = json!({"auth": {"selectedType": "oauth-personal"}});
            set("home/.gemini/settings.json", json!({"security": security}));
            let account =
                json!({"access_token": "old", "refresh_token": "spent-token", "expiry_date": 1});
            ("home/.gemini/oauth_creds.json", account)
        }
        "pi" => {
            let model = json!({"defaultProvider": "anthropic", "defaultModel": "claude-haiku-4-5"});
            set("home/.pi/agent/settings.json", model);
            ("home/.pi/agent/auth.json", json!({"anthropic": account}))
        }
        _ => {
            let models = json!({"openai": {"models": {"gpt-5.5": {}}}});
            let config = json!({"model": "openai/gpt-5.5", "enabled_providers": ["openai"], "provider": models});
            set("home/.config/opencode/opencode.json", config);
            ("home/.local/share/opencode/auth.json", json!({"openai": account}))
        }
    };
    set(file, stored);
    file
}

/// Puts a mock behind the lab's proxy variable. It says a line when a token is spent.
pub async fn mock_sign_in_services(lab: &mut Lab) -> (Child, Lines<BufReader<ChildStdout>>) {
    let certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -keyout key -out cert \
                   && cat key cert > pem";
    Ran::of(&mut lab.command("sh", &["-c", certify])).await.ok();
    let script = format!("{ROOT}/tests/fixtures/token-service.mjs");
    let mut service = lab.command("node", &[&script, "pem"]).spawn().unwrap();
    let mut said = BufReader::new(service.stdout.take().unwrap()).lines();
    let proxy = format!("http://127.0.0.1:{}", patiently(said.next_line()).await.unwrap().unwrap());
    lab.sandbox.env.retain(|name, _| !name.ends_with("_API_KEY"));
    for (name, value) in [
        ("HTTPS_PROXY", proxy.as_str()),
        ("NO_PROXY", "127.0.0.1,localhost"),
        ("NODE_TLS_REJECT_UNAUTHORIZED", "0"),
    ] {
        lab.sandbox.env.insert(name.into(), value.into());
    }
    (service, said)
}

async fn an_interruption_keeps_the_token_that_is_being_refreshed(provider: &str) {
    let mut lab = Lab::new().await;
    let (_service, mut said) = mock_sign_in_services(&mut lab).await;
    let file = sign_in_long_ago(&lab, provider);
    let asking = lab.start(provider, &["why?"]);
    assert_eq!(patiently(said.next_line()).await.unwrap().unwrap(), "spent");
    asking.signal(Signal::INT);
    asking.finish().await.0.error("cancelled");
    assert_eq!(lab.sandbox.holding("renewed-token"), [Path::new(file)]);
}

/// Its refresh token stays the same, so an interruption loses nothing.
#[tokio::test]
async fn gemini_saves_a_new_token_in_the_users_own_file_and_nowhere_else() {
    let mut lab = Lab::new().await;
    let _service = mock_sign_in_services(&mut lab).await;
    let file = sign_in_long_ago(&lab, "gemini");
    let asking = lab.start("gemini", &["why?"]);
    until(|| std::fs::read_to_string(lab.path(file)).unwrap().contains("renewed-access")).await;
    assert_eq!(lab.sandbox.holding("spent-token"), [Path::new(file)]);
    asking.signal(Signal::INT);
    asking.finish().await.0.error("cancelled");
}
