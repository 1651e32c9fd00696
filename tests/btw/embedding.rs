//! The examples.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::support::{ANSWER, Chunks, Lab, ROOT, Ran, assert_has, until};

on_each_cli![another_host_gets_the_same_chunks];

/// They are built here, since `cargo test --test btw` would leave an old build in place. That is done
/// once, since each build links them anew, under whoever is starting one.
async fn example(lab: &Lab, name: &str, args: &[&str]) -> Ran {
    const BUILD_LIMIT: Duration = Duration::from_mins(10);
    static BUILT: OnceCell<String> = OnceCell::const_new();
    let build = async || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--message-format=json", "--examples"]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(ROOT);
        let built = tokio::time::timeout(BUILD_LIMIT, cargo.output()).await.unwrap().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        String::from_utf8(built.stdout).unwrap()
    };
    let mut messages =
        BUILT.get_or_init(build).await.lines().map(|line| line.parse::<Value>().unwrap());
    let is_it = |it: &Value| it["target"]["name"] == name && it["executable"].is_string();
    let program = &messages.find(is_it).unwrap()["executable"];
    Ran::of(&mut lab.command(program.as_str().unwrap(), args)).await
}

#[tokio::test]
async fn the_bundled_host_answers_in_twenty_lines() {
    let lab = Lab::new().await;
    assert_eq!(example(&lab, "ask", &[]).await.ok(), ANSWER);
    lab.assert_nothing_is_left().await;
}

async fn another_host_gets_the_same_chunks(provider: &str) {
    let lab = Lab::new().await;
    let embedded = example(&lab, "own_host", &[provider]).await.chunks();
    assert!(!Path::new(&lab.path("btw")).exists());
    until(|| lab.processes().is_empty()).await;
    let request = &lab.api.requests()[0];
    assert_has(request.latest(), "agent: I chose sqlx");
    assert_eq!(request.tools(), [] as [&str; 0]);

    let bundled = lab.ask(provider, &["Why did it pick sqlx?"]).await;
    let outline = |chunks: &Chunks| {
        let events = chunks.0.iter().map(|chunk| &chunk["event"]);
        events
            .map(|event| {
                ["type", "model", "delta", "tokens", "response"].map(|key| event[key].clone())
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(outline(&embedded), outline(&bundled));
}
