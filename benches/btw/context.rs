//! Reading large logs, and finding one among many. Each time is that of a whole command.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{BTW, Lab};
use crate::{follow_ups, memory, percentile};

const FACT: &str = "We dropped the legacy_orders index because it slowed the nightly import.";
const QUESTION: &str = "why did it drop the legacy_orders index?";
const LOGS: usize = 5000;
const WORDS: &str = "the a to of and in it is that for test build query table index user order cache drop \
    handler import module error value file function because change update src/db/pool.rs fetch_one why";

pub async fn run() {
    for provider in ["claude", "codex", "gemini"] {
        let lab = Lab::new().await;
        for (megabytes, runs) in [(10, 11), (500, 1)] {
            let path = lab.path("large.jsonl");
            write_large(provider, &path, megabytes * 1_000_000);
            let (ms, peak) = dry_run(&lab, &["--session", &path], runs).await;
            let (recap_ms, recap_peak) =
                timed(&lab, &["recap", "--session", &path], "tests", runs).await;
            println!(
                "{provider:7}{megabytes:3} MB log: {ms:.0} ms, at most {peak:.0} MB of memory; recap {recap_ms:.0} ms, {recap_peak:.0} MB"
            );
        }
        write_many(&lab, provider, LOGS);
        println!("{provider:7}among {LOGS} logs: {:.0} ms", dry_run(&lab, &[], 11).await.0);
    }
    let lab = Lab::new().await;
    write_large("claude", &lab.path("log.jsonl"), 1_000_000);
    let thread = [QUESTION, "and the cache?", "which module has the handler?"];
    follow_ups::report(&follow_ups::repeated_shares(&lab.path("log.jsonl"), &thread).await);
}

/// The early fact must be in the prompt.
async fn dry_run(lab: &Lab, args: &[&str], runs: usize) -> (f64, f64) {
    timed(lab, &[&["ask", "--dry-run", QUESTION], args].concat(), FACT, runs).await
}

/// The median time, and the peak of memory, of a command that must print `expected`.
async fn timed(lab: &Lab, args: &[&str], expected: &str, runs: usize) -> (f64, f64) {
    let (mut times, mut peak) = (Vec::new(), 0.0);
    for _ in 0..runs {
        let started = Instant::now();
        let child = lab.command(BTW, args).spawn().unwrap();
        let pid = child.id().unwrap();
        let mut output = std::pin::pin!(child.wait_with_output());
        let output = loop {
            match tokio::time::timeout(Duration::from_millis(5), &mut output).await {
                Ok(output) => break output.unwrap(),
                Err(_) => peak = memory(pid, "VmHWM").unwrap_or(peak),
            }
        };
        times.push(started.elapsed());
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(expected),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    (percentile(&times, 50), peak)
}

/// All of it is conversation, which is the worst case: most of a real log is skipped unread.
fn write_large(provider: &str, path: &str, bytes: usize) {
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut seed = 1_usize;
    let mut prose = |count: usize| {
        let mut word = |at: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            [words[(seed >> 33) % words.len()], if at % 12 == 11 { ".\n" } else { " " }]
        };
        (0..count).flat_map(&mut word).collect::<String>()
    };
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut written = file.write(header(provider, "/", "large").as_bytes()).unwrap();
    for number in (0..).step_by(3) {
        let reply = if number == 60 { FACT.into() } else { prose(120) };
        let rows = message(provider, number, "user", &prose(30))
            + &message(provider, number + 1, "tool", &prose(600))
            + &message(provider, number + 2, "assistant", &reply);
        file.write_all(rows.as_bytes()).unwrap();
        written += rows.len();
        if written >= bytes {
            break;
        }
    }
}

/// In 50 projects. The wanted one has only the oldest log, which is the last to be reached.
pub fn write_many(lab: &Lab, provider: &str, count: usize) {
    for number in 0..count {
        let project = if number == 0 { "shop".into() } else { format!("project-{}", number % 50) };
        let (cwd, id) = (lab.path(&project), format!("{number:08}-0000-4000-8000-000000000000"));
        let path = match provider {
            "claude" => format!(
                "home/.claude/projects/{}/{id}.jsonl",
                cwd.replace(|c: char| !c.is_alphanumeric(), "-")
            ),
            "codex" => format!(
                "home/.codex/sessions/2026/01/{:02}/rollout-2026-01-01T00-00-00-{id}.jsonl",
                number / 200
            ),
            _ => {
                lab.write(&format!("home/.gemini/tmp/{project}/.project_root"), &cwd);
                format!("home/.gemini/tmp/{project}/chats/session-2026-01-01T00-00-{id:.8}.jsonl")
            }
        };
        lab.write(&path, &(header(provider, &cwd, &id) + &message(provider, 0, "user", FACT)));
    }
}

fn header(provider: &str, cwd: &str, id: &str) -> String {
    match provider {
        "claude" => String::new(),
        // Codex writes its instructions into this row too.
        "codex" => format!(
            r#"{{"type":"session_meta","payload":{{"id":"{id}","cwd":"{cwd}","source":"cli","base_instructions":"{}"}}}}{}"#,
            "x".repeat(20_000),
            '\n'
        ),
        _ => format!("{}\n", json!({"sessionId": id, "projectHash": "0", "kind": "main"})),
    }
}

/// One row of a log. `role` is `user`, `assistant` or `tool`.
pub fn message(provider: &str, number: usize, role: &str, text: &str) -> String {
    let row: Value = match (provider, role) {
        ("claude", _) => {
            let part = if role == "tool" {
                json!({"type": "tool_result", "content": text})
            } else {
                json!({"type": "text", "text": text})
            };
            let kind = if role == "assistant" { role } else { "user" };
            let parent = number.checked_sub(1).map(|parent| parent.to_string());
            json!({"type": kind, "uuid": number.to_string(), "parentUuid": parent, "message": {"role": kind, "content": [part]}})
        }
        ("codex", "tool") => {
            json!({"type": "response_item", "payload": {"type": "function_call_output", "output": text}})
        }
        ("codex", _) => {
            json!({"type": "response_item", "payload": {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}})
        }
        (_, "tool") => {
            let call = json!({"id": number.to_string(), "name": "shell", "status": "success", "result": [{"functionResponse": {"response": {"output": text}}}]});
            json!({"id": number.to_string(), "type": "gemini", "content": "", "toolCalls": [call]})
        }
        _ => {
            json!({"id": number.to_string(), "type": if role == "user" { role } else { "gemini" }, "content": text})
        }
    };
    format!("{row}\n")
}
