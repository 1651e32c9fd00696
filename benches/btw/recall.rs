//! How often all the evidence for a question reaches the prompt.
//!
//! Each line of the file is `{turns: [{id, role, text}], questions: [{question, evidence: [id]}]}`.

use serde_json::Value;

use crate::context::message;
use crate::support::Lab;

const BUDGET: &str = "12288";

pub async fn run(file: &str) {
    let lab = Lab::new().await;
    let text = |value: &Value| value.as_str().unwrap().trim().to_owned();
    let (mut asked, mut found) = (0, [0; 2]);
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let conversation: Value = line.parse().unwrap();
        let turns = conversation["turns"].as_array().unwrap();
        let rows = turns
            .iter()
            .enumerate()
            .map(|(at, turn)| message("claude", at, &text(&turn["role"]), &text(&turn["text"])));
        let log = lab.write("log.jsonl", &rows.collect::<String>());
        let snapshot = lab.write(
            "snapshot.txt",
            &turns.iter().map(|turn| text(&turn["text"]) + "\n").collect::<String>(),
        );
        for question in conversation["questions"].as_array().unwrap() {
            let evidence = question["evidence"].as_array().unwrap();
            asked += 1;
            for (found, source) in
                found.iter_mut().zip([["--session", &log], ["--context", &snapshot]])
            {
                let args = [
                    "ask",
                    "--dry-run",
                    "--budget",
                    BUDGET,
                    source[0],
                    source[1],
                    "--",
                    &text(&question["question"]),
                ];
                let prompt = lab.btw(&args).await.ok();
                let mut needed = turns.iter().filter(|turn| evidence.contains(&turn["id"]));
                *found += u32::from(needed.all(|turn| prompt.contains(&text(&turn["text"]))));
            }
        }
    }
    let [log, snapshot] = found.map(|found| f64::from(found) * 100.0 / f64::from(asked));
    println!(
        "of {asked} questions, with {BUDGET} bytes: {log:.1}% from a log, {snapshot:.1}% from a snapshot"
    );
}
