//! The page, end to end in Chromium. The steps are in `tools/page/`.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

use crate::support::{
    ANSWER, Lab, ROOT, Ran, Reply, Request, assert_has, assert_lacks, is_side, until,
};

on_each_cli![a_side_question_and_a_side_session_run_beside_a_pane];

const HOSTILE: &str = "<script>document.title='ran'</script> <img src=x onerror=\"document.title='ran'\"> \
    ![image](http://127.0.0.1:9/leak.png) [link](javascript:document.title='ran')";

/// Gemini runs in a private folder, so its instructions name the project.
fn project_of(request: &Request) -> String {
    let text = request.text();
    let named = text.split_once("The project is in ").and_then(|(_, rest)| rest.split_once(';'));
    named.map(|(folder, _)| format!("{folder}/")).unwrap_or_default()
}

/// A word in the message says what the model does.
fn script(request: &Request, release: &CancellationToken, has_failed: &AtomicBool) -> Reply {
    let latest = request.latest();
    let asked = latest.rsplit("Side question: ").next().unwrap();
    let says = |word| asked.contains(word);
    match is_side(request) {
        true if request.follows_tool() => Reply::text("I read the notes."),
        true if !request.tools().is_empty() && !says("again") => {
            Reply::read(request, &format!("{}notes.txt", project_of(request)))
        }
        true if says("hostile") => Reply::text(HOSTILE),
        true if says("endless") => Reply::text("So far").held(&CancellationToken::new()),
        true if says("held") => Reply::text("Half of it").held(release),
        true if says("long") => Reply::text(
            &(1..=80).map(|number| format!("Row {number}.")).collect::<Vec<_>>().join("\n\n"),
        ),
        true if says("doomed") && !has_failed.swap(true, Ordering::Relaxed) => {
            Reply { tool: Some(("Bash".into(), serde_json::json!({}))), ..Reply::text("Partly") }
        }
        true => Reply::text("Because it is **async**.\n\n```rust\nlet a = 1;\n```"),
        false if request.follows_tool() => {
            Reply::text("Still working").held(&CancellationToken::new())
        }
        false if says("Build") => Reply::shell(request, "touch built"),
        false => Reply::text(ANSWER),
    }
}

async fn browse(steps: &str, provider: &str) -> Lab {
    let (release, has_failed) = (CancellationToken::new(), AtomicBool::new(false));
    let held = release.clone();
    let lab = Lab::scripted(move |request| script(request, &held, &has_failed)).await;
    lab.write("shop/notes.txt", "the-notes");
    let in_a_terminal = ["-p", "A terminal task."];
    Ran::of(&mut lab.command("claude", &in_a_terminal)).await.ok();
    let server = lab.serve().await;
    let mut browser =
        lab.command("node", &[&format!("{ROOT}/tools/page/{steps}.mjs"), &server.url, provider]);
    browser.envs(std::env::vars().filter(|(name, _)| name == "SCREENSHOTS"));
    let release_on_request = async {
        until(|| lab.sandbox.project.join("release").exists()).await;
        release.cancel();
        std::future::pending().await
    };
    tokio::select! {
        ran = Ran::of(&mut browser) => ran.ok(),
        never = release_on_request => never,
    };
    server.stop().await;
    lab
}

async fn a_side_question_and_a_side_session_run_beside_a_pane(provider: &str) {
    let lab = browse("pane", provider).await;
    assert!(lab.sandbox.project.join("built").exists());
    assert_has(
        lab.api.request_with("Side question: and then").await.latest(),
        "question: why sqlx",
    );
    assert!(
        lab.api
            .requests()
            .iter()
            .any(|request| is_side(request) && request.text().contains("the-notes"))
    );
    for request in lab.api.requests().iter().filter(|request| !is_side(request)) {
        assert_lacks(request.text(), "why sqlx");
    }
}

#[tokio::test]
async fn the_overlay_survives_failures_reloads_and_hostile_text() {
    let lab = browse("overlay", "claude").await;
    let request = lab.api.request_with("another model").await;
    assert_eq!(request.model(), "my-model");
    assert_has(request.latest(), "user: A terminal task.");
}
