//! Cutting entries down to pieces that can be chosen one at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::terms::Hit;

pub(super) const GAP: &str = "[…]";

/// A shorter line joins the next, since alone it would say too little.
const MIN_PASSAGE_BYTES: usize = 80;
const MAX_PASSAGE_BYTES: usize = 600;
/// How much of each end of a long tool output is kept.
const END_BYTES: usize = 240;
const MAX_MATCHING_LINES: usize = 6;
const MAX_LINE_BYTES: usize = 240;
pub(super) const MAX_UNCUT_TOOL_BYTES: usize = 800;

/// Splits prose at lines, else at sentences, else at spaces. The pieces add up to the text.
pub(super) fn split(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let window = &text[..text.floor_char_boundary(MAX_PASSAGE_BYTES)];
        let least = window.ceil_char_boundary(MIN_PASSAGE_BYTES);
        let choices = &window[least..];
        let last = |mark: &str| choices.rfind(mark).map(|at| at + mark.len());
        let cut = match choices.find('\n') {
            Some(at) => at + 1,
            None if window.len() == text.len() => choices.len(),
            None => [". ", "。", " "].into_iter().find_map(last).unwrap_or(choices.len()),
        };
        let (passage, rest) = text.split_at(least + cut);
        text = rest;
        (!passage.is_empty()).then_some(passage)
    })
}

/// The start and the end of `text`, within `limit` bytes.
pub(super) fn ends(text: &str, limit: usize) -> String {
    let each = limit.saturating_sub(GAP.len()) / 2;
    keep(text, [0..each, text.len().saturating_sub(each)..text.len()])
}

/// The ends of a long tool output, and the lines that hold the question's rarest words.
pub(super) fn excerpt(text: &str, hits: &[Hit]) -> String {
    let mut occurrences = BTreeMap::<usize, f32>::new();
    for hit in hits {
        *occurrences.entry(hit.term).or_default() += 1.0;
    }
    let mut lines: Vec<(Range<usize>, f32)> = Vec::new();
    for hit in hits {
        let worth = hit.weight / occurrences[&hit.term];
        match lines.last_mut() {
            Some((line, total)) if line.contains(&hit.at) => *total += worth,
            _ => lines.push((line_around(text.as_bytes(), hit.at), worth)),
        }
    }
    lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut kept: Vec<_> =
        lines.into_iter().take(MAX_MATCHING_LINES).map(|(line, _)| line).collect();
    kept.extend([0..END_BYTES, text.len().saturating_sub(END_BYTES)..text.len()]);
    kept.sort_by_key(|range| range.start);
    keep(text, kept)
}

fn line_around(text: &[u8], at: usize) -> Range<usize> {
    let from = at.saturating_sub(MAX_LINE_BYTES / 2);
    let start = memchr::memrchr(b'\n', &text[from..at]).map_or(from, |end| from + end + 1);
    let to = text.len().min(start + MAX_LINE_BYTES);
    start..memchr::memchr(b'\n', &text[at..to]).map_or(to, |end| at + end + 1)
}

/// The sorted `ranges` of `text`, with a mark wherever something lies between them.
fn keep(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut kept = String::new();
    let mut done = 0;
    for range in ranges {
        let start = text.ceil_char_boundary(range.start).max(done);
        let end = text.floor_char_boundary(range.end).max(start);
        if start > done {
            kept.push_str(GAP);
        }
        kept.push_str(&text[start..end]);
        done = end;
    }
    kept
}

/// `text` without encoded binary data, which tells a model nothing and fills the budget.
pub(super) fn without_base64(text: &str) -> Cow<'_, str> {
    const MIN_RUN: usize = 256;
    let bytes = text.as_bytes();
    let encodes = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let mut clean = String::new();
    let (mut copied, mut probe) = (0, 0);
    // Any long run covers one of these probes, so most of the text is never looked at.
    while probe < bytes.len() {
        let start = probe - bytes[copied..probe].iter().rev().take_while(encodes).count();
        let end = probe + bytes[probe..].iter().take_while(encodes).count();
        let run = &bytes[start..end];
        let mixed =
            || run.iter().any(u8::is_ascii_uppercase) && !run.iter().all(u8::is_ascii_hexdigit);
        if run.len() >= MIN_RUN && mixed() {
            clean.extend([&text[copied..start], "[base64]"]);
            copied = end;
        }
        probe = end + MIN_RUN;
    }
    if copied == 0 { text.into() } else { (clean + &text[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn passages_add_up_to_the_text(text in "[a-c。 .\né]{0,2000}") {
            prop_assert!(split(&text).all(|passage| passage.len() <= MAX_PASSAGE_BYTES));
            prop_assert_eq!(split(&text).collect::<String>(), text);
        }
    }

    #[test]
    fn base64_is_dropped_and_its_surroundings_kept() {
        let text = format!("é data:image/png;base64,{} é", "iVBORw0KGgo+".repeat(40));
        assert_eq!(without_base64(&text), "é data:image/png;base64,[base64] é");
    }
}
