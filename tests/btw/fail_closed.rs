//! The seal holds on real people's set-ups, and what cannot be shown to hold is refused.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ANSWER, BTW, Chunks, Lab, Ran, assert_has, assert_lacks};

#[tokio::test]
async fn no_feature_that_codex_lists_adds_a_tool() {
    let lab = Lab::new().await;
    let listed = Ran::of(&mut lab.command("codex", &["features", "list"])).await.ok();
    let names = listed.lines().filter_map(|line| line.split(' ').next());
    // The one that is left out needs a limit as well.
    let names = names.filter(|name| !name.contains('.') && *name != "rollout_budget");
    let features: Value = names.map(|name| (name, true)).collect();
    lab.sandbox.configure("home/.codex/config.toml", json!({"features": features})).unwrap();
    assert_eq!(lab.ask("codex", &["why?"]).await.response(), ANSWER);
    assert_eq!(lab.api.requests()[0].tools(), [] as [&str; 0]);
    assert_eq!(lab.ask("codex", &["--read", "why?"]).await.response(), ANSWER);
    assert_eq!(lab.api.requests()[1].tools(), ["exec_command", "write_stdin"]);
}

/// Asks Codex where `/etc` holds an administrator's `requirements`, which nothing else can see.
async fn administered(lab: &Lab, requirements: &str, flags: &str) -> Chunks {
    lab.write("etc/codex/requirements.toml", requirements);
    let script = format!(
        r#"mount --bind ../etc /etc && "$0" ask --json --provider codex --no-context {flags} why"#
    );
    let args = ["--map-root-user", "--mount", "sh", "-c", &script, BTW];
    Ran::of(&mut lab.command("unshare", &args)).await.chunks()
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a mount namespace")]
async fn an_administrators_requirements_are_worked_within_or_named() {
    const PROFILES: &str =
        "default_permissions = ':workspace'\n[allowed_permission_profiles]\n':workspace' = true\n";
    let (lab, read_only) = (Lab::new().await, format!("{PROFILES}':read-only' = true"));
    for requirements in
        [&read_only, "allowed_approval_policies = ['on-request']", "features.pets = true"]
    {
        for flags in ["", "--read"].into_iter().take(if requirements == read_only { 1 } else { 2 })
        {
            assert_eq!(
                administered(&lab, requirements, flags).await.response(),
                ANSWER,
                "{requirements}"
            );
            assert_eq!(lab.api.requests().pop().unwrap().tools().is_empty(), flags.is_empty());
        }
    }
    let sent = lab.api.requests().len();
    for (requirements, flags, cause) in [
        ("features.token_budget = true", "", "token_budget"),
        ("features.plugins = true", "", "plugins"),
        (PROFILES, "", "no read-only permission profile"),
        (PROFILES, "--read", "outside the project"),
        (&read_only, "--read", "outside the project"),
    ] {
        let answer = administered(&lab, requirements, flags).await;
        assert_has(answer.error("cli_unsupported"), cause);
        assert_has(answer.error("cli_unsupported"), "administrator");
        assert_lacks(answer.error("cli_unsupported"), "npm install");
    }
    assert_eq!(lab.api.requests().len(), sent);
}

#[tokio::test]
async fn a_cli_that_leaves_out_the_evidence_is_refused() {
    let lab = Lab::new().await;
    for (provider, edit) in [
        ("claude", r#"/"subtype":"init"/d"#),
        ("claude", r#"s/"tools":\[\]/"kit":[]/"#),
        ("claude", r#"s/"mcp_servers"/"servers"/"#),
        ("codex", r#"s/"data":\[\]/"list":[]/"#),
        ("codex", r#"s/"skills":/"knacks":/"#),
        ("codex", r#"s/"networkAccess"/"network"/"#),
        ("codex", r#"s/"enabled":false,"defaultEnabled"/"defaultEnabled"/"#),
    ] {
        let edited = lab.script("edited", &format!("{provider} \"$@\" | sed -u '{edit}'"));
        lab.configure(json!({"cli": {provider: edited}}));
        let answer = lab.ask(provider, &["why?"]).await;
        answer.error("cli_unsupported");
        assert_eq!(answer.streamed(), "", "{edit}");
    }
    assert!(lab.api.requests().iter().all(|request| request.provider != "codex"));
}

/// Installs the real Claude as `version`, with `body` before it. Each start adds a line to `starts`.
fn install(lab: &Lab, version: &str, body: &str) {
    let log = format!("echo \"$1\" >> {}", lab.path("starts"));
    let version = format!("[ \"$1\" = --version ] && exec echo {version}");
    let claude = lab.script("claude", &format!("{log}\n{version}\n{body}\nexec claude \"$@\""));
    lab.install_only("claude", &claude);
    lab.write("starts", "");
}

fn starts(lab: &Lab) -> usize {
    fs::read_to_string(lab.path("starts")).unwrap().matches("-p").count()
}

#[tokio::test]
async fn a_new_version_is_proved_once_before_its_first_question() {
    let lab = Lab::new().await;
    install(&lab, "2.1.358", "");
    assert_eq!((lab.ask("claude", &["why?"]).await.response(), starts(&lab)), (ANSWER, 1));

    install(&lab, "9.0.0", "");
    let (first, second) = tokio::join!(
        lab.ask("claude", &["why?"]),
        lab.ask("claude", &["--read", "--model", "m", "why?"])
    );
    assert_eq!((first.response(), second.response(), starts(&lab)), (ANSWER, ANSWER, 3));
    lab.write("starts", "");
    lab.ask("claude", &["why?"]).await;
    assert_eq!(fs::read_to_string(lab.path("starts")).unwrap(), "-p\n");
    assert_eq!(lab.api.requests().len(), 4);

    install(
        &lab,
        "9.0.1",
        r#"for word; do shift; [ "$word" = --safe-mode ] || set -- "$@" "$word"; done"#,
    );
    for _ in 0..2 {
        assert_has(
            lab.ask("claude", &["why?"]).await.error("cli_unsupported"),
            "9.0.1 is not sealed",
        );
    }
    assert_eq!((starts(&lab), lab.api.requests().len()), (1, 4));
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_crash_or_a_slow_start_is_inconclusive_and_bans_nothing() {
    let lab = Lab::new().await;
    for (body, timeout) in [("exit 3", "60"), ("sleep 600", "0.5")] {
        install(&lab, "9.0.0", body);
        let ran = lab.btw(&["doctor", "--json", "--timeout", timeout]).await;
        let report: Value = ran.stdout.parse().unwrap();
        assert_eq!((ran.code, &report["clis"][0]["verdict"]), (Some(1), &json!("inconclusive")));
    }
    install(&lab, "9.0.0", "exit 3");
    assert_has(lab.ask("claude", &["why?"]).await.error("cli_unsupported"), "inconclusive");
    install(&lab, "9.0.0", "");
    assert_eq!(lab.ask("claude", &["why?"]).await.response(), ANSWER);
}

#[tokio::test]
async fn doctor_proves_with_the_users_own_switches() {
    let lab = Lab::new().await;
    // The real Codex, as it would be if a release added a feature that it did not list.
    let codex = lab.script(
        "codex",
        r#"codex "$@" | sed -u 's/"name":"token_budget","stage":"[a-zA-Z]*"/"stage":"removed"/; /^token_budget/d'"#,
    );
    lab.install_only("codex", &codex);
    let version = lab.version_of("codex").await;
    assert_has(lab.btw(&["doctor"]).await.ok(), &format!("{version}: sealed"));
    lab.sandbox
        .configure("home/.codex/config.toml", json!({"features": {"token_budget": true}}))
        .unwrap();
    assert_has(lab.btw(&["doctor"]).await.stdout, &format!("{version}: NOT SEALED"));
}
