//! Codex goes on in a new log after a rewind, and the conversation stays the same one.

use serde_json::{Value, json};

use crate::status::states;
use crate::support::tmux::Tmux;
use crate::support::{Lab, assert_has, assert_lacks, until};

/// The text of each of these entries, with a `-` before those that the user has rewound.
async fn shown(lab: &Lab, args: &[&str]) -> Vec<String> {
    let entries = lab.btw(&[&["show", "--json"], args].concat()).await.json();
    let line = |it: &Value| {
        format!("{}{}", if it["current"] == true { "" } else { "-" }, it["text"].as_str().unwrap())
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn numbers_and_follow_ups_outlast_a_rewind_in_the_terminal() {
    let lab = crate::status::lab().await;
    let tmux = Tmux::start(&lab, &["codex"]).await;
    for task in ["kept-task", "dropped-task"] {
        tmux.tell("%0", task).await;
        states(&lab, &["idle"]).await;
    }
    lab.btw(&["why?"]).await.ok();
    let logs = || lab.sandbox.files("home/.codex/sessions").len();
    tmux.run(&["send-keys", "-t", "%0", "Escape"]);
    tmux.shows("%0", "again to edit").await;
    tmux.run(&["send-keys", "-t", "%0", "Escape"]);
    tmux.enter_until("%0", || logs() == 2).await;
    until(|| tmux.screen("%0").matches("all-done").count() == 1).await;
    tmux.send("%0", "+anew").await;
    let expected = ["kept-task", "-dropped-task", "dropped-task+anew"];
    lab.until_printed(&["show", "6"], |it| it.contains("all-done")).await;
    assert_eq!(shown(&lab, &["1", "3", "5"]).await, expected);

    lab.kill_processes();
    states(&lab, &[]).await;
    assert_eq!(shown(&lab, &["1", "3", "5"]).await, expected);
    assert_has(lab.btw(&["show", "3"]).await.ok(), "no longer part of the conversation");
    lab.btw(&["--follow-up", "and now?"]).await.ok();
    let prompt = lab.api.request_with("and now?").await.latest();
    assert_has(&prompt, "[#5] user: dropped-task+anew");
    assert_lacks(&prompt, "[#3]");
}

#[tokio::test]
async fn every_rewind_keeps_the_numbers_and_a_fork_has_only_its_bases_rows() {
    let lab = Lab::without_clis().await;
    // Each row has the next ordinal, the header included.
    let write = |day: u32, name: &str, base: Option<(&str, u64)>, said: &[&str]| {
        let first = base.map_or(0, |it| it.1);
        let base = base.map(|(id, end)| json!({"thread_id": id, "end_ordinal_exclusive": end}));
        let header =
            json!({"id": name.split('_').next(), "cwd": lab.path("shop"), "history_base": base});
        let message = |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
        let rows = [("session_meta", header)]
            .into_iter()
            .chain(said.iter().map(|it| ("response_item", message(it))));
        let row = |((kind, payload), ordinal): (_, u64)| {
            json!({"ordinal": ordinal, "type": kind, "payload": payload}).to_string() + "\n"
        };
        let file = format!(
            "home/.codex/sessions/2026/01/0{day}/rollout-2026-01-0{day}T00-00-00-{name}.jsonl"
        );
        lab.write(&file, &rows.zip(first..).map(row).collect::<String>());
    };
    let main = async |last: usize| {
        shown(&lab, &["-s", "main", "1", "2", "3", "4", "5", "6", "7", "8"][..last + 2])
            .await
            .join(" ")
    };
    write(1, "main", None, &["a", "b", "c"]);
    write(2, "main_r1", Some(("main", 3)), &["d", "e"]);
    assert_eq!(main(5).await, "a b -c d e");
    write(3, "fork", Some(("r1", 5)), &["x"]);
    write(3, "main_r2", Some(("r1", 5)), &["f"]);
    assert_eq!(main(6).await, "a b -c d -e f");
    // The clock has been set back.
    write(2, "main_r3", Some(("main", 2)), &["g"]);
    assert_eq!(main(7).await, "a -b -c -d -e -f g");
    write(4, "main_r4", None, &["h"]);
    assert_eq!(main(8).await, "-a -b -c -d -e -f -g h");

    assert_eq!(shown(&lab, &["-s", "fork", "1", "2", "3", "4"]).await, ["a", "b", "d", "x"]);
    write(5, "fork_r5", Some(("main", 2)), &["y"]);
    assert_eq!(shown(&lab, &["-s", "fork", "1", "2", "4", "5"]).await, ["a", "-b", "-x", "y"]);
}
