//! An agent that was started with a gateway or a key of its own, and is asked about from a shell
//! that has others.

use serde_json::json;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use crate::support::tmux::Tmux;
use crate::support::{
    ANSWER, BTW, Lab, Ran, Reply, Request, assert_has, assert_lacks, is_side, until,
};

on_each_runner![an_agents_own_key_is_kept_to];
on!(an_agents_own_gateway_is_kept_to: claude codex gemini);

/// Main turns never end.
async fn lab() -> Lab {
    let never = CancellationToken::new();
    Lab::scripted(move |it| {
        if is_side(it) { Reply::text(ANSWER) } else { Reply::text("So far").held(&never) }
    })
    .await
}

fn agent(lab: &Lab, cli: &str, flags: &[&str]) -> Command {
    let verb = match cli {
        "codex" => "exec",
        "opencode" => "run",
        _ => "-p",
    };
    let model: &[&str] = if cli == "gemini" { &["--model", "gemini-3-flash-preview"] } else { &[] };
    lab.command(cli, &[model, flags, &[verb, "secret-task"]].concat())
}

/// Returns once `btw status` has seen it at work.
async fn start(lab: &Lab, agent: &mut Command) -> Child {
    let child = agent.spawn().unwrap();
    lab.api.request_with("secret-task").await;
    lab.until_printed(&["status", "--json"], |listed| listed.contains("secret-task")).await;
    child
}

async fn end(lab: &Lab, agent: Child) {
    drop(agent);
    lab.kill_processes();
    until(|| lab.processes().is_empty()).await;
}

fn side_requests(lab: &Lab) -> Vec<Request> {
    lab.api.requests().into_iter().filter(is_side).collect()
}

/// Asks while the agent runs, and after it has ended. `setting` is what the refusal must name.
async fn stays(lab: &Lab, mut agent: Command, setting: &str, is_own: impl Fn(&Request) -> bool) {
    let agent = start(lab, &mut agent).await;
    for flags in [&["why?"][..], &["--read", "why?"]] {
        let asked = lab.btw(flags).await;
        assert_has(
            asked.stderr.lines().next().unwrap(),
            &format!("via {}", &lab.api.url["http://".len()..]),
        );
        assert_has(asked.ok(), ANSWER);
    }
    end(lab, agent).await;
    assert_has(lab.btw(&["why?"]).await.failed(1), setting);
    let asked = side_requests(lab);
    assert_eq!(asked.iter().map(is_own).collect::<Vec<_>>(), [true; 2]);
    assert_has(asked[0].text(), "secret-task");
    assert_eq!(lab.sandbox.holding("own-key").iter().find(|it| it.starts_with("btw")), None);
}

fn has_own_key(request: &Request) -> bool {
    request.headers.values().any(|value| value.to_str().unwrap().ends_with("own-key"))
}

async fn an_agents_own_key_is_kept_to(cli: &str) {
    let lab = lab().await;
    let variable = match cli {
        "claude" => "ANTHROPIC_API_KEY",
        "gemini" => "GEMINI_API_KEY",
        _ => "SCRIPTED_API_KEY",
    };
    if cli == "pi" {
        // It writes no log until the model has answered.
        let first = Lab::new().await;
        let mut earlier = first.command("pi", &["-p", "secret-task"]);
        Ran::of(
            earlier
                .env("PI_CODING_AGENT_SESSION_DIR", lab.path("sessions"))
                .current_dir(&lab.sandbox.project),
        )
        .await
        .ok();
        let settings = json!({"sessionDir": lab.path("sessions")});
        lab.sandbox.configure("home/.pi/agent/settings.json", settings).unwrap();
    }
    let mut own = agent(&lab, cli, if cli == "pi" { &["--continue"] } else { &[] });
    own.env(variable, "own-key");
    stays(&lab, own, if cli == "opencode" { "options.apiKey" } else { variable }, has_own_key)
        .await;
    Ran::of(lab.command(BTW, &["why?"]).env(variable, "own-key")).await.ok();
    assert!(has_own_key(&side_requests(&lab)[2]));
}

async fn an_agents_own_gateway_is_kept_to(cli: &str) {
    let lab = lab().await;
    let url = format!("{}/own", lab.api.url);
    let (setting, own) = if cli == "codex" {
        let setting = "model_providers.scripted.base_url";
        (setting, agent(&lab, cli, &["-c", &format!("{setting}={url}/v1")]))
    } else {
        let variable =
            if cli == "claude" { "ANTHROPIC_BASE_URL" } else { "GOOGLE_GEMINI_BASE_URL" };
        let mut own = agent(&lab, cli, &[]);
        own.env(variable, &url);
        (variable, own)
    };
    stays(&lab, own, setting, |request| request.path.starts_with("/own/")).await;

    // To name who answers is consent, and a follow-up stays there.
    lab.btw(&["--provider", cli, "why?"]).await.ok();
    lab.btw(&["--follow-up", "and?"]).await.ok();
    assert_lacks(&side_requests(&lab)[3].path, "/own/");
}

#[tokio::test]
async fn claudes_own_settings_are_kept_to_and_stay_off_the_command_line() {
    for is_inline in [false, true] {
        let lab = lab().await;
        let own = json!({"env": {"ANTHROPIC_BASE_URL": format!("{}/own", lab.api.url), "ANTHROPIC_API_KEY": "own-key"}});
        let file = lab.write("own.json", &own.to_string());
        if is_inline {
            // The user's settings are weaker than the flag, but stronger than the environment.
            let usual = json!({"env": {"ANTHROPIC_API_KEY": "usual-key"}});
            lab.sandbox.configure("home/.claude/settings.json", usual).unwrap();
        }
        let given = if is_inline { own.to_string() } else { file };
        let is_own = |request: &Request| request.path.starts_with("/own/") && has_own_key(request);
        let wrapper = lab
            .script("claude", &format!("echo \"$@\" >> {}; exec claude \"$@\"", lab.path("args")));
        lab.install_only("claude", &wrapper);
        stays(&lab, agent(&lab, "claude", &["--settings", &given]), "ANTHROPIC_BASE_URL", is_own)
            .await;
        let args = std::fs::read_to_string(lab.path("args")).unwrap();
        assert_has(&args, "--safe-mode");
        assert_lacks(&args, "own-key");
    }
}

#[tokio::test]
async fn an_ended_claude_that_btw_never_saw_goes_by_the_credential_in_its_log() {
    let lab = Lab::new().await;
    let mut agent = lab.command("claude", &["-p", "secret-task"]);
    Ran::of(agent.env_remove("ANTHROPIC_API_KEY").env("CLAUDE_CODE_OAUTH_TOKEN", "own-key"))
        .await
        .ok();
    assert_has(lab.btw(&["why?"]).await.failed(1), "Unset ANTHROPIC_API_KEY");
    assert!(side_requests(&lab).is_empty());

    // A key that the user has turned down in Claude's terminal is no mismatch, and is not used.
    let refused = json!({"customApiKeyResponses": {"rejected": ["btw-dummy-key"]}});
    lab.sandbox.configure("home/.claude.json", refused).unwrap();
    Ran::of(lab.command(BTW, &["why?"]).env("CLAUDE_CODE_OAUTH_TOKEN", "own-key")).await.ok();
    assert!(has_own_key(&side_requests(&lab)[0]));
}

#[tokio::test]
async fn a_pane_is_asked_about_on_its_servers_route() {
    let mut lab = Lab::new().await;
    let usual = lab.sandbox.env.insert("ANTHROPIC_BASE_URL".into(), format!("{}/own", lab.api.url));
    let server = lab.serve().await;
    lab.sandbox.env.insert("ANTHROPIC_BASE_URL".into(), usual.unwrap());
    let mut client = server.client().await;
    let pane = client.pane(lab.meta("claude", &[])).await;
    client.turn(&pane, "secret-task").await;
    for flags in [&["-s", &pane, "why?"][..], &["why?"]] {
        lab.btw(flags).await.ok();
    }
    server.stop().await;
    for flags in [&["--follow-up", "and?"][..], &["why?"]] {
        assert_has(lab.btw(flags).await.failed(1), "set ANTHROPIC_BASE_URL");
    }
    let paths: Vec<_> = side_requests(&lab).into_iter().map(|it| it.path).collect();
    assert_eq!(paths, ["/own/v1/messages"; 2]);
}

#[tokio::test]
async fn a_follow_up_stays_with_whoever_answered() {
    let lab = Lab::new().await;
    lab.write("shop/notes.txt", "secret-notes");
    let log = lab.write("log.jsonl", include_str!("../fixtures/claude.jsonl"));
    for subject in [["--context", "notes.txt"], ["--session", &log]] {
        lab.btw(&[&["ask", "--provider", "codex"], &subject[..], &["why"]].concat()).await.ok();
        lab.btw(&["ask", "-f", "and"]).await.ok();
    }
    let mut elsewhere = lab.command(BTW, &["ask", "-f", "and"]);
    assert_has(
        Ran::of(elsewhere.env("SCRIPTED_API_KEY", "other")).await.failed(1),
        "SCRIPTED_API_KEY",
    );
    let asked: Vec<_> = lab.api.requests().iter().map(|it| it.provider).collect();
    assert_eq!(asked, ["codex"; 4]);
}

#[tokio::test]
async fn a_codex_in_a_terminal_is_asked_about_with_the_key_of_its_daemon() {
    let mut lab = lab().await;
    lab.onboard();
    let tmux = Tmux::start(&lab, &["env", "SCRIPTED_API_KEY=own-key", "codex"]).await;
    tmux.tell("%0", "secret-task").await;
    lab.until_printed(&["status", "--json"], |listed| listed.contains("working")).await;
    lab.btw(&["why?"]).await.ok();
    assert!(has_own_key(&side_requests(&lab)[0]));
}
