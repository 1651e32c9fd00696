//! What btw itself costs, measured with a fake CLI that costs next to nothing.

use std::collections::VecDeque;
use std::fs;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::support::{Client, Lab, PROVED_CLAUDE, until};
use crate::{memory, percentile};

/// With this variable set, the benchmark's own program is the CLI.
pub const FAKE_CLI: &str = "BTW_BENCH_FAKE_CLI";

const QUESTIONS: usize = 2000;
const AT_A_TIME: usize = 64;
const TIMED_LINES: usize = 3000;
const IDLE: Duration = Duration::from_secs(10);

/// Repeats the question, or for the question `clock` streams the time at which it writes each line.
pub fn be_a_fake_cli() {
    if std::env::args().any(|arg| arg == "--version") {
        return println!("{PROVED_CLAUDE}");
    }
    println!("{}", json!({"type": "system", "subtype": "init", "tools": [], "mcp_servers": []}));
    let say = |text: &str| {
        println!("{}", json!({"type": "stream_event", "event": {"delta": {"text": text}}}));
    };
    let frames = std::io::stdin().lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    let mut questions = frames.filter_map(|frame| {
        let content = &frame["message"]["content"];
        let prompt = content.as_str().or(content[0]["text"].as_str())?;
        Some(prompt.rsplit_once("Side question: ")?.1.to_owned())
    });
    let Some(question) = questions.next() else { return };
    if question == "clock" {
        for _ in 0..TIMED_LINES {
            std::thread::sleep(Duration::from_millis(3));
            say(&now().as_nanos().to_string());
        }
    } else {
        question.split_inclusive(' ').for_each(say);
    }
    println!("{}", json!({"type": "result"}));
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

pub async fn run() {
    let lab = Lab::new().await;
    let server = lab.serve().await;
    let pid = server.child.id().unwrap();
    let mut client = server.client().await;
    report_idle("new server", pid).await;
    let real = client.pane(lab.meta("claude", &[])).await;
    client.turn(&real, "Hello.").await;
    client.ask(&real, "why?").await;
    report_idle("with a pane and a spare", pid).await;
    client.call("deletesubblock", json!({"blockid": real})).await;

    let pane = client
        .pane(json!({"cmd": std::env::current_exe().unwrap(), "cmd:env": {FAKE_CLI: "1"}}))
        .await;
    client.follow(&[&format!("block:{pane}:**")]).await;
    report_delay(&mut client, &pane).await;

    let (started, mut open) = (Instant::now(), VecDeque::new());
    for number in 1..=QUESTIONS {
        let question = format!("question number {number}");
        open.push_back((
            client.start_asking(json!({"block_id": pane, "question": question})).await,
            question,
        ));
        let is_checkpoint = number % (QUESTIONS / 4) == 0;
        while open.len() > if is_checkpoint { 0 } else { AT_A_TIME - 1 } {
            let (scope, question) = open.pop_front().unwrap();
            assert_eq!(client.answer(&scope).await.streamed(), question);
        }
        if is_checkpoint {
            // One spare for each of the two panes.
            until(|| lab.temporary_blocks() == 2).await;
            let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
            let disk = lab.sandbox.files("btw").values().map(Vec::len).sum::<usize>() as f64 / 1e6;
            let (rss, seconds) = (memory(pid, "VmRSS").unwrap(), started.elapsed().as_secs_f64());
            println!(
                "{number} answered rightly in {seconds:.1} s: {rss:.1} MB, {descriptors} descriptors, {disk:.2} MB on disk"
            );
        }
    }
    server.stop().await;
}

async fn report_idle(state: &str, pid: u32) {
    let cpu = || -> Duration {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let stats =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        stats
            .map(|line| Duration::from_nanos(line.split(' ').next().unwrap().parse().unwrap()))
            .sum()
    };
    // Spare threads end after 10 s, and would take their share of the count with them.
    tokio::time::sleep(IDLE + Duration::from_secs(2)).await;
    let before = cpu();
    tokio::time::sleep(IDLE).await;
    println!(
        "idle, {state}: {:.1} MB, {:?} of CPU in {IDLE:?}",
        memory(pid, "VmRSS").unwrap(),
        cpu().saturating_sub(before)
    );
}

async fn report_delay(client: &mut Client, pane: &str) {
    let scope = client.start_asking(json!({"block_id": pane, "question": "clock"})).await;
    let mut delays = Vec::new();
    while delays.len() < TIMED_LINES {
        let chunk = client.event("btw_answer_chunk", &scope).await;
        let written = chunk["event"]["delta"]
            .as_str()
            .map(|nanos| Duration::from_nanos(nanos.parse().unwrap()));
        delays.extend(written.map(|written| now().saturating_sub(written)));
    }
    client.answer(&scope).await;
    let [median, p99] = [50, 99].map(|percent| percentile(&delays, percent));
    println!("a line to its chunk: median {median:.2} ms, p99 {p99:.2} ms");
}
