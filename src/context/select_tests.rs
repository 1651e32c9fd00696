use proptest::prelude::*;

use super::*;

fn chatter(transcript: &mut Transcript, turns: usize) {
    for turn in 0..turns {
        transcript.push(Role::User, format!("Tidy module {turn}, please."));
        transcript.push(Role::Assistant, "Renamed a few locals and sorted the imports. ".repeat(4));
    }
}

#[test]
fn a_conversation_within_the_budget_is_sent_whole() {
    let output = "line of output\n".repeat(200);
    let mut transcript = Transcript::default();
    transcript.push(Role::User, "build it");
    transcript.push(Role::ToolResult, &output);
    transcript.push(Role::ToolCall, "Bash cargo test");
    transcript.set_in_progress(true);
    let text =
        format!("user: build it\ntool result: {output}tool call: Bash cargo test\n{IN_PROGRESS}");
    let whole = Selection { total_bytes: text.len(), text };
    assert_eq!(Selector::new("why?", whole.total_bytes).select(&transcript), whole);
}

#[test]
fn past_the_budget_the_opening_summary_matches_and_newest_turns_are_sent_in_order() {
    let mut transcript = Transcript::default();
    transcript.push(Role::User, "OPENING");
    chatter(&mut transcript, 50);
    transcript.push(Role::Summary, "STALE");
    chatter(&mut transcript, 50);
    transcript.push(Role::User, "Are you dropping the index?");
    transcript.push(Role::Assistant, "REASON");
    chatter(&mut transcript, 50);
    transcript.push(Role::Summary, "SUMMARY");
    chatter(&mut transcript, 50);
    transcript.push(Role::Assistant, "NEWEST");
    let text = Selector::new("why did it drop the indexes", 4096).select(&transcript).text;
    let marks = ["OPENING", GAP, "REASON", "SUMMARY", "NEWEST"];
    assert!(marks.map(|mark| text.find(mark).expect(mark)).is_sorted(), "{text}");
    assert!(!text.contains("STALE"));
}

#[test]
fn long_tool_output_is_cut_to_its_ends_and_matching_lines() {
    let noise = "test ok\n".repeat(2000);
    let mut transcript = Transcript::default();
    transcript
        .push(Role::ToolResult, format!("HEAD\n{noise}test pool_timeout FAILED\n{noise}TAIL"));
    let text = Selector::new("which test hit a timeout", 4096).select(&transcript).text;
    for kept in ["HEAD", "test pool_timeout FAILED", "TAIL", GAP] {
        assert!(text.contains(kept), "{kept} in {text}");
    }
}

#[test]
fn an_early_fact_survives_more_text_than_is_held() {
    let mut selector = Selector::new("why sqlx", 2048);
    let filler = "x ".repeat(290);
    for number in 0..MAX_HELD_BYTES / filler.len() {
        selector.add(Role::Assistant, if number == 500 { "sqlx checks queries" } else { &filler });
    }
    assert!(selector.passages.len() < selector.passages_seen / 2);
    assert!(selector.select(&Transcript::default()).text.contains("sqlx checks queries"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_budget_is_never_passed(
        entries in prop::collection::vec((0..4_usize, "[ab索 \n]{0,900}"), 0..12),
        question in "[ab索 ]{0,12}",
        budget in 0..3000_usize,
        in_progress: bool,
    ) {
        let mut transcript = Transcript::default();
        for (role, text) in entries {
            transcript.push([Role::User, Role::Summary, Role::ToolResult, Role::Text][role], text);
        }
        transcript.set_in_progress(in_progress);
        prop_assert!(Selector::new(&question, budget).select(&transcript).text.len() <= budget);
    }
}
