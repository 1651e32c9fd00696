//! What `btw status --watch` costs beside 20 idle agents, and how soon it notices a change.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::support::{BTW, Lab, Reply, patiently};
use crate::{cpu_time, percentile};

const AGENTS: usize = 20;
const IDLE: Duration = Duration::from_mins(1);

pub async fn run() {
    let hold = Arc::new(Mutex::new(CancellationToken::new()));
    let held = Arc::clone(&hold);
    let lab = Lab::scripted(move |_| Reply::text("Done.").held(&held.lock().unwrap())).await;
    hold.lock().unwrap().cancel();
    let message = |text: String| {
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": text}}))
    };
    let mut agents = Vec::new();
    for number in 0..AGENTS {
        let mut command = lab.command(
            "claude",
            &["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"],
        );
        let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        agent
            .stdin
            .as_mut()
            .unwrap()
            .write_all(message(format!("task {number}")).as_bytes())
            .await
            .unwrap();
        agents.push(agent);
        lab.until_printed(&["status", "--short"], |it| it == format!("{} idle\n", number + 1))
            .await;
    }

    let mut watch =
        lab.command(BTW, &["status", "--watch", "--exec", "echo $BTW_EVENT"]).spawn().unwrap();
    let (pid, mut calls) =
        (watch.id().unwrap(), BufReader::new(watch.stdout.take().unwrap()).lines());
    tokio::time::sleep(Duration::from_secs(2)).await;
    let before: Duration = cpu_time(pid).iter().sum();
    tokio::time::sleep(IDLE).await;
    let spent = cpu_time(pid).iter().sum::<Duration>().saturating_sub(before);
    println!(
        "watching {AGENTS} idle agents: {:.2}% of a core",
        100.0 * spent.div_duration_f64(IDLE)
    );

    let mut delays = Vec::new();
    for agent in agents.iter_mut().take(11) {
        *hold.lock().unwrap() = CancellationToken::new();
        agent.stdin.as_mut().unwrap().write_all(message("go on".into()).as_bytes()).await.unwrap();
        lab.until_printed(&["status", "--short"], |it| it.contains("working")).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        hold.lock().unwrap().cancel();
        let ended = Instant::now();
        assert_eq!(patiently(calls.next_line()).await.unwrap().unwrap(), "finished");
        delays.push(ended.elapsed());
    }
    println!(
        "from the end of a reply to its command: median {:.0} ms, at most {:.0} ms",
        percentile(&delays, 50),
        percentile(&delays, 100)
    );
}
