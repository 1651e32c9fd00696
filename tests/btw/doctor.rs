//! `btw doctor`.

use serde_json::{Value, json};

use crate::support::{ANSWER, Lab, RUNNERS, Ran, assert_has};

#[tokio::test]
async fn the_pinned_clis_are_proven_sealed_without_reaching_the_users_gateway() {
    let lab = Lab::new().await;
    lab.configure(json!({"budget": 1234}));
    let report = lab.btw(&["doctor", "--json"]).await.json();
    assert_eq!(lab.sandbox.files("tmp").len(), 0);
    let clis = report["clis"].as_array().unwrap();
    assert_eq!(clis.iter().map(|cli| &cli["provider"]).collect::<Vec<_>>(), RUNNERS);
    for (cli, name) in clis.iter().zip(RUNNERS) {
        let printed = Ran::of(&mut lab.command(name, &["--version"])).await.ok();
        let version = printed.split_whitespace().find(|word| word.contains('.')).unwrap();
        let found = ["version", "verdict", "tools", "fired", "traces"].map(|key| cli[key].clone());
        assert_eq!(json!(found), json!([version, "sealed", [], [], []]));
        assert!(cli["firstTextMs"].is_number());
    }
    assert_eq!((&report["config"]["budget"], &report["conversations"]), (&json!(1234), &json!([])));
    assert!(lab.api.requests().is_empty());
}

#[tokio::test]
async fn a_version_that_fails_is_refused_until_it_passes_or_changes() {
    let lab = Lab::new().await;
    // The real Claude, as it would be if a release stopped honouring these two flags.
    let unsealed = r#"for word; do shift; case $word in --safe-mode|--no-session-persistence) ;; *) set -- "$@" "$word";; esac; done"#;
    let install = |body: &str| {
        let claude = lab.script("claude", &format!("{body}\nexec claude \"$@\""));
        lab.install_only("claude", &claude);
    };
    let version = lab.version_of("claude").await;
    install(unsealed);
    let ran = lab.btw(&["doctor"]).await;
    for line in [
        &format!("claude {version}: NOT SEALED"),
        "fired: hook",
        "home/.claude/projects/",
        "another version",
        "codex: not installed",
    ] {
        assert_has(&ran.stdout, line);
    }
    ran.failed(1);
    assert_has(
        lab.ask("claude", &["why?"]).await.error("cli_unsupported"),
        &format!("{version} is not sealed"),
    );
    assert!(lab.api.requests().is_empty());

    install("[ \"$1\" = --version ] && exec echo 2.1.999");
    assert_eq!(lab.ask("claude", &["why?"]).await.response(), ANSWER);
    install("");
    lab.ask("claude", &["why?"]).await.error("cli_unsupported");
    assert_eq!(lab.btw(&["doctor", "--json"]).await.json()["ok"], Value::Bool(true));
    assert_eq!(lab.ask("claude", &["why?"]).await.response(), ANSWER);
}

#[tokio::test]
async fn a_claude_that_reports_tools_at_start_up_is_refused_on_any_question() {
    let lab = Lab::new().await;
    lab.configure(
        json!({"cli": {"claude": lab.script("claude", "exec claude \"$@\" --tools Bash")}}),
    );
    assert_has(
        lab.ask("claude", &["why?"]).await.error("cli_unsupported"),
        "started with tools: Bash",
    );
}
