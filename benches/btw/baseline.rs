//! The two ends of the scale, with no btw in them.
//!
//! Plain: start the CLI for the question, with the obvious flags that deny tools.
//! Floor: a CLI without tools that is already running, driven by hand.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::support::{Lab, ROOT, Ran, patiently};

pub const QUESTION: &str = "why?";
/// How long a waiting CLI is left alone before it is asked.
pub const SETTLE: Duration = Duration::from_secs(1);

const CODEX_FEATURES_OFF: &str = "shell_tool unified_exec view_image multi_agent goals apps plugins \
    browser_use computer_use image_generation sleep_tool tool_suggest";
const OPENCODE_DENY_ALL: (&str, &str) = ("OPENCODE_PERMISSION", r#"{"*": "deny"}"#);
const TEXT_MARKS: [&str; 6] = [
    "{\"type\":\"text\",\"timestamp\"",
    "text_delta",
    "\"agent_message\"",
    "agentMessage/delta",
    "agent_message_chunk",
    "\"delta\":true",
];

struct Cli {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Cli {
    /// `flags` is split at spaces, and `more` is not.
    fn start(lab: &Lab, provider: &str, flags: &str, more: &[&str], env: &[(&str, &str)]) -> Self {
        let mut command = lab.command(provider, &flags.split_whitespace().collect::<Vec<_>>());
        if provider == "codex" {
            command.args(CODEX_FEATURES_OFF.split(' ').flat_map(|feature| ["--disable", feature]));
            command.args(["-c", "web_search=\"disabled\""]);
        }
        command.args(more).envs(env.iter().copied()).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.process_group(0).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn send(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn until(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        loop {
            let line = patiently(self.lines.next_line()).await.unwrap().expect("more output");
            if wanted(&line) {
                return line;
            }
        }
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(request(method, &params)).await;
        let reply = self.until(|line| line.contains(&format!("\"id\":\"{method}\""))).await;
        reply.parse::<Value>().unwrap()["result"].take()
    }

    async fn first_text(mut self, asked: Instant) -> Duration {
        self.until(|line| TEXT_MARKS.iter().any(|mark| line.contains(mark))).await;
        let took = asked.elapsed();
        let group = Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap();
        // Killed outright, Claude leaves a lock in its home that slows the next run's exit.
        kill_process_group(group, Signal::TERM).unwrap();
        let _ = tokio::time::timeout(SETTLE, self.child.wait()).await;
        let _ = kill_process_group(group, Signal::KILL);
        took
    }
}

fn request(method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
}

fn deny_all() -> String {
    format!("{ROOT}/policies/gemini-deny-all-tools.toml")
}

pub async fn plain(lab: &Lab, provider: &str) -> Duration {
    let policy = deny_all();
    let (flags, more): (_, &[&str]) = match provider {
        "claude" => (
            "-p --output-format stream-json --verbose --include-partial-messages --disallowedTools * --max-turns 1",
            &[],
        ),
        "codex" => ("exec --json --ephemeral --skip-git-repo-check --sandbox read-only", &["-"]),
        "pi" => ("--mode json --no-tools", &[]),
        "opencode" => ("run --format json --title question", &[]),
        _ => (
            "--output-format stream-json --approval-mode default",
            &["--policy", &policy, "-p", ""],
        ),
    };
    let asked = Instant::now();
    let mut cli = Cli::start(lab, provider, flags, more, &[OPENCODE_DENY_ALL]);
    cli.send(QUESTION).await;
    drop(cli.child.stdin.take());
    cli.first_text(asked).await
}

pub async fn floor(lab: &Lab, provider: &str) -> Duration {
    let (mut cli, prompt) = match provider {
        "claude" => waiting_claude(lab),
        "codex" => waiting_codex(lab).await,
        "pi" => waiting_pi(lab).await,
        "opencode" => waiting_opencode(lab).await,
        _ => waiting_gemini(lab).await,
    };
    tokio::time::sleep(SETTLE).await;
    let asked = Instant::now();
    cli.send(prompt).await;
    cli.first_text(asked).await
}

fn waiting_claude(lab: &Lab) -> (Cli, Value) {
    let flags = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages \
        --max-turns 1 --safe-mode --strict-mcp-config --no-session-persistence --disable-slash-commands --model haiku";
    let more = ["--tools", "", "--system-prompt", "Answer briefly."];
    let cli = Cli::start(lab, "claude", flags, &more, &[("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")]);
    (
        cli,
        json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": QUESTION}}),
    )
}

async fn waiting_codex(lab: &Lab) -> (Cli, Value) {
    let mut catalog =
        Ran::of(&mut lab.command("codex", &["debug", "models", "--bundled"])).await.json();
    for model in catalog["models"].as_array_mut().unwrap() {
        model
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "tool_mode" && !key.starts_with("multi_agent"));
        model["experimental_supported_tools"] = json!([]);
        model["apply_patch_tool_type"] = Value::Null;
        model["supports_search_tool"] = false.into();
        model["shell_type"] = "disabled".into();
    }
    let catalog =
        format!("model_catalog_json={:?}", lab.write("catalog.json", &catalog.to_string()));
    let flags = "app-server --disable hooks -c notify=[] -c tools.experimental_request_user_input.enabled=false";
    let mut cli = Cli::start(lab, "codex", flags, &["-c", &catalog], &[]);
    cli.call("initialize", json!({"clientInfo": {"name": "floor", "version": "1"}, "capabilities": {"experimentalApi": true}})).await;
    cli.send(json!({"method": "initialized"})).await;
    let thread = json!({"ephemeral": true, "baseInstructions": "Answer briefly.", "sandbox": "read-only", "approvalPolicy": "never", "environments": []});
    let thread = cli.call("thread/start", thread).await;
    (
        cli,
        request(
            "turn/start",
            &json!({"threadId": thread["thread"]["id"], "input": [{"type": "text", "text": QUESTION}]}),
        ),
    )
}

async fn waiting_gemini(lab: &Lab) -> (Cli, Value) {
    let system = lab.write("system.md", "Answer briefly.");
    let env = [("GEMINI_CLI_NO_RELAUNCH", "true"), ("GEMINI_SYSTEM_MD", &system)];
    let flags = "--acp -m flash-lite -e none --allowed-mcp-server-names none";
    in_acp_session(lab, Cli::start(lab, "gemini", flags, &["--policy", &deny_all()], &env)).await
}

async fn waiting_pi(lab: &Lab) -> (Cli, Value) {
    let flags = "--mode rpc --no-session --no-tools --no-extensions --no-skills --no-context-files";
    let mut cli = Cli::start(lab, "pi", flags, &["--system-prompt", "Answer briefly."], &[]);
    cli.send(json!({"type": "get_state"})).await;
    cli.until(|line| line.contains("get_state")).await;
    (cli, json!({"type": "prompt", "message": QUESTION}))
}

async fn waiting_opencode(lab: &Lab) -> (Cli, Value) {
    let agents = json!({"build": {"prompt": "Answer briefly."}, "title": {"disable": true}});
    let config = json!({"snapshot": false, "agent": agents}).to_string();
    let env =
        [OPENCODE_DENY_ALL, ("OPENCODE_DB", ":memory:"), ("OPENCODE_CONFIG_CONTENT", &config)];
    in_acp_session(lab, Cli::start(lab, "opencode", "acp --pure", &[], &env)).await
}

async fn in_acp_session(lab: &Lab, mut cli: Cli) -> (Cli, Value) {
    cli.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await;
    let session =
        cli.call("session/new", json!({"cwd": lab.sandbox.project, "mcpServers": []})).await;
    (
        cli,
        request(
            "session/prompt",
            &json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": QUESTION}]}),
        ),
    )
}
