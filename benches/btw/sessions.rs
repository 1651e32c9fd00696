//! How often all the evidence for a question about a coding session reaches the prompt.
//!
//! The folder has logs named `<log>.jsonl` or `<log>.jsonl.xz`, and a file of questions, whose lines
//! are `{log, kind, question, evidence: [quote], rows?}`. `rows` cuts the log short.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::follow_ups;
use crate::support::Lab;

const BUDGETS: [&str; 2] = ["65536", "16384"];

#[derive(Deserialize)]
struct Case {
    log: String,
    kind: String,
    question: String,
    evidence: Vec<String>,
    rows: Option<usize>,
}

pub async fn run(questions: &Path) {
    let (lab, folder) = (Lab::new().await, questions.parent().unwrap());
    let cases = std::fs::read_to_string(questions).unwrap();
    let cases: Vec<Case> = cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut found = BUDGETS.map(|_| BTreeMap::<&str, Vec<bool>>::new());
    let mut shares = Vec::new();
    for cases in cases.chunk_by(|a, b| (&a.log, a.rows) == (&b.log, b.rows)) {
        let whole = read(&folder.join(format!("{}.jsonl", cases[0].log)));
        let rows = whole.split_inclusive('\n').take(cases[0].rows.unwrap_or(usize::MAX));
        let log = lab.write("log.jsonl", &rows.collect::<String>());
        for (budget, found) in BUDGETS.iter().zip(&mut found) {
            for case in cases {
                let args =
                    ["ask", "--dry-run", "--budget", budget, "-s", &log, "--", &case.question];
                let sent = words(&lab.btw(&args).await.ok());
                let has_all = case.evidence.iter().all(|quote| sent.contains(&words(quote)));
                found.entry(&case.kind).or_default().push(has_all);
            }
        }
        let thread: Vec<_> = cases.iter().take(3).map(|case| &*case.question).collect();
        shares.extend(follow_ups::repeated_shares(&log, &thread).await);
    }
    for (budget, found) in BUDGETS.iter().zip(found) {
        let hits = |results: &Vec<bool>| results.iter().filter(|&&it| it).count();
        let kinds = found.iter().map(|(kind, it)| format!("{kind} {}/{}", hits(it), it.len()));
        let share = 100.0 * found.values().map(hits).sum::<usize>() as f64 / cases.len() as f64;
        let kinds = kinds.collect::<Vec<_>>().join(", ");
        println!("of {} questions, with {budget} bytes: {share:.1}% ({kinds})", cases.len());
    }
    follow_ups::report(&shares);
}

fn read(log: &Path) -> String {
    std::fs::read_to_string(log).unwrap_or_else(|_| {
        let mut xz = std::process::Command::new("xz");
        let unpacked = xz.arg("-dc").arg(log.with_added_extension("xz")).output().unwrap();
        assert!(unpacked.status.success(), "cannot read {}", log.display());
        String::from_utf8(unpacked.stdout).unwrap()
    })
}

/// Only the words of a quote must match, since a log and a prompt escape and space them differently.
fn words(text: &str) -> String {
    let text = text.replace("\\n", " ").replace("\\t", " ").to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
