//! Cutting entries down to pieces that can be chosen one at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::terms::{Hit, Terms};

pub(super) const GAP: &str = "[…]";

/// A shorter line joins the next, since alone it would say too little.
pub(super) const MIN_PROSE_BYTES: usize = 80;
pub(super) const MIN_OUTPUT_BYTES: usize = 160;
const MAX_PASSAGE_BYTES: usize = 600;
const GIST_WORDS: usize = 12;
const MAX_GIST_BYTES: usize = 120;
/// What is held of a huge output: this much of each end, and this much from each matching line on.
const END_BYTES: usize = 16 << 10;
const MATCH_BYTES: usize = 600;
const MAX_MATCHES: usize = 64;

/// An entry's own text, or its result.
#[derive(Default)]
pub(super) struct Part {
    pub text: String,
    pub passages: Vec<Passage>,
}

pub(super) struct Passage {
    pub range: Range<usize>,
    /// How often each of the question's terms is in it.
    pub frequencies: Box<[(usize, f32)]>,
}

impl Part {
    pub fn new(text: String, min_bytes: usize, terms: &Terms) -> Self {
        let (hits, mut end) = (terms.find(&text), 0);
        let mut hits = hits.iter().peekable();
        let passages = split(&text, min_bytes).map(|passage| {
            let start = end;
            end += passage.len();
            let mut frequencies: Vec<(usize, f32)> = Vec::new();
            while let Some(hit) = hits.next_if(|hit| hit.at < end) {
                match frequencies.iter_mut().find(|(term, _)| *term == hit.term) {
                    Some((_, frequency)) => *frequency += hit.weight,
                    None => frequencies.push((hit.term, hit.weight)),
                }
            }
            Passage { range: start..end, frequencies: frequencies.into() }
        });
        Self { passages: passages.collect(), text }
    }

    pub fn held_bytes(&self) -> usize {
        self.text.capacity() + self.passages.capacity() * size_of::<Passage>()
    }

    /// About `bytes` from the start, ending with a word.
    pub fn start(&self, bytes: usize) -> Range<usize> {
        // Leaving out less than a mark's worth would save nothing.
        if self.text.len() <= bytes + 2 * GAP.len() {
            return 0..self.text.len();
        }
        let end = self.text.floor_char_boundary(bytes);
        0..self.text[..end].rfind([' ', '\n']).filter(|at| end - at < 16).map_or(end, |at| at + 1)
    }

    /// The length of the least start that says what the text is about. It is counted in words,
    /// since a path or an address alone can fill a line.
    pub fn gist_bytes(&self) -> usize {
        let window = &self.text[..self.text.floor_char_boundary(MAX_GIST_BYTES)];
        let ends = window.match_indices([' ', '\n']).map(|(at, _)| at + 1);
        let mut ends = ends.filter(|&end| !window[..end - 1].ends_with([' ', '\n']));
        ends.nth(GIST_WORDS - 1).unwrap_or(window.len())
    }

    /// At most `bytes` from the end, starting with a line if one is near.
    pub fn end(&self, bytes: usize) -> Range<usize> {
        let start = self.text.ceil_char_boundary(self.text.len().saturating_sub(bytes));
        let line = self.text[start..].find('\n').filter(|&at| start > 0 && at < bytes / 3);
        line.map_or(start, |at| start + at + 1)..self.text.len()
    }
}

/// Splits at lines, else at sentences, else at spaces. The pieces add up to the text.
fn split(mut text: &str, min_bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let window = &text[..text.floor_char_boundary(MAX_PASSAGE_BYTES)];
        let least = window.ceil_char_boundary(min_bytes);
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

/// The ends of a huge output, and the places that hold the question's rarest words.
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
            _ => lines.push((from_line_of(text.as_bytes(), hit.at), worth)),
        }
    }
    lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut kept: Vec<_> = lines.into_iter().take(MAX_MATCHES).map(|(line, _)| line).collect();
    kept.extend([0..END_BYTES, text.len().saturating_sub(END_BYTES)..text.len()]);
    kept.sort_by_key(|range| range.start);
    keep(text, kept)
}

fn from_line_of(text: &[u8], at: usize) -> Range<usize> {
    let from = at.saturating_sub(MATCH_BYTES / 4);
    let start = memchr::memrchr(b'\n', &text[from..at]).map_or(from, |end| from + end + 1);
    start..text.len().min(start + MATCH_BYTES)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn passages_add_up_to_the_text(text in "[a-c。 .\né]{0,2000}") {
            prop_assert!(split(&text, MIN_PROSE_BYTES).all(|it| it.len() <= MAX_PASSAGE_BYTES));
            prop_assert_eq!(split(&text, MIN_PROSE_BYTES).collect::<String>(), text);
        }
    }
}
