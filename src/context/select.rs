//! Choosing what to send of a conversation: one pass, in bounded memory, with no index.

use std::collections::BTreeSet;
use std::ops::Range;

use super::passage::{self, GAP, MAX_UNCUT_TOOL_BYTES};
use super::terms::{Hit, Terms};
use crate::transcript::{Role, Sink, Transcript};

const IN_PROGRESS: &str =
    "[This turn is still in progress. A tool call with no result yet is running, not failed.]\n";

/// Past this much text, passages that are unlikely to be chosen are forgotten as reading goes on.
const MAX_HELD_BYTES: usize = 32 << 20;

/// Tool output is held uncut until this many budgets have been read, since a rewind may yet leave
/// so little that all of it fits.
const MAX_REWOUND_BUDGETS: usize = 8;

/// The parts of the budget that are set aside before any passage is ranked, as divisors.
const OPENING_SHARE: usize = 12;
const SUMMARY_SHARE: usize = 5;
const NEWEST_SHARE: usize = 8;

/// BM25's usual saturation. Passages are near one size, so length counts for less than usual.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.5;
/// A reply seldom repeats the words of what it answers, so a match lends this much to the
/// passages after it and before it, nearest first.
const LENT_FORWARD: [f32; 4] = [0.7, 0.45, 0.3, 0.2];
const LENT_BACK: [f32; 4] = [0.5, 0.35, 0.2, 0.15];
/// The part of a passage's score that comes from its own words alone.
const OWN_WORDS: f32 = 0.3;

/// The part of a conversation that is sent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Selection {
    pub text: String,
    /// The size that the whole conversation would have had.
    pub total_bytes: usize,
}

struct Passage {
    entry: u32,
    /// Its place among the passages of its entry.
    part: u32,
    last: bool,
    role: Role,
    text: Box<str>,
    /// The tool output that `text` was cut from, while the whole conversation might still fit.
    uncut: Option<Box<str>>,
    frequencies: Box<[(usize, f32)]>,
}

impl Passage {
    fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.uncut.as_deref().map_or(0, str::len)
    }
}

/// Scores a conversation against a question while it is read.
pub(crate) struct Selector {
    terms: Terms,
    budget: usize,
    passages: Vec<Passage>,
    held_bytes: usize,
    /// The rendered size of every entry so far, by number.
    entry_bytes: Vec<u32>,
    passages_with_term: Vec<u32>,
    passages_seen: usize,
    text_seen: usize,
}

impl Sink for Selector {
    fn next_number(&self) -> u32 {
        self.entry_bytes.len().try_into().unwrap_or(u32::MAX)
    }

    fn add(&mut self, role: Role, text: &str) {
        let text = passage::without_base64(text.trim_end());
        let is_tool = matches!(role, Role::ToolCall | Role::ToolResult | Role::ToolError);
        if is_tool && text.len() > MAX_UNCUT_TOOL_BYTES {
            let excerpt = passage::excerpt(&text, &self.terms.find(&text));
            let may_all_fit =
                text.len() <= self.budget && self.text_seen / MAX_REWOUND_BUDGETS <= self.budget;
            let uncut = may_all_fit.then_some(&*text);
            self.hold(role, 0, true, &excerpt, uncut);
        } else if is_tool {
            self.hold(role, 0, true, &text, None);
        } else {
            let mut parts = passage::split(&text).zip(0..).peekable();
            while let Some((passage, part)) = parts.next() {
                self.hold(role, part, parts.peek().is_none(), passage, None);
            }
        }
        let rendered =
            if text.is_empty() && !is_tool { 0 } else { label(role).len() + text.len() + 1 };
        self.entry_bytes.push(rendered.try_into().unwrap_or(u32::MAX));
    }
}

impl Selector {
    pub fn new(question: &str, budget: usize) -> Self {
        let terms = Terms::new(question);
        Self {
            passages_with_term: vec![0; terms.len()],
            terms,
            budget,
            passages: Vec::new(),
            held_bytes: 0,
            entry_bytes: Vec::new(),
            passages_seen: 0,
            text_seen: 0,
        }
    }

    pub fn select(mut self, transcript: &Transcript) -> Selection {
        for entry in &transcript.entries {
            self.add(entry.role, &entry.text);
        }
        let everything = 0..self.next_number();
        self.finish(&[everything], transcript.in_progress)
    }

    /// Chooses among the entries of `branch`, which gives their numbers in conversation order.
    pub fn finish(self, branch: &[Range<u32>], in_progress: bool) -> Selection {
        let first_of = |entry| self.passages.partition_point(|passage| passage.entry < entry);
        let passages: Vec<_> = branch
            .iter()
            .flat_map(|entries| &self.passages[first_of(entries.start)..first_of(entries.end)])
            .collect();
        let footer = if in_progress && self.budget >= IN_PROGRESS.len() { IN_PROGRESS } else { "" };
        let entries = branch.iter().cloned().flatten();
        let total_bytes =
            entries.map(|entry| self.entry_bytes[entry as usize] as usize).sum::<usize>()
                + footer.len();
        let text = if total_bytes <= self.budget {
            render(&passages, 0..passages.len(), |it| it.uncut.as_deref().unwrap_or(&it.text))
        } else {
            let room = self.budget - footer.len();
            let chosen = self.choose(&passages, room);
            if chosen.is_empty() {
                let newest = passages.last().map_or("", |passage| &passage.text);
                newest[newest.ceil_char_boundary(newest.len().saturating_sub(room))..].to_owned()
            } else {
                render(&passages, chosen, |passage| &passage.text)
            }
        };
        Selection { text: text + footer, total_bytes }
    }

    fn hold(&mut self, role: Role, part: u32, last: bool, text: &str, uncut: Option<&str>) {
        let frequencies = frequencies(&self.terms.find(text));
        for &(term, _) in &frequencies {
            self.passages_with_term[term] += 1;
        }
        self.passages_seen += 1;
        self.text_seen += text.len();
        let entry = self.next_number();
        let uncut = uncut.map(Box::from);
        let passage = Passage { entry, part, last, role, text: text.into(), uncut, frequencies };
        self.held_bytes += passage.held_bytes();
        self.passages.push(passage);
        if self.held_bytes > MAX_HELD_BYTES.max(self.budget.saturating_mul(8)) {
            self.forget_the_unlikely();
        }
    }

    /// Keeps what a budget of a quarter of the held text would choose from what is known so far.
    fn forget_the_unlikely(&mut self) {
        let passages: Vec<_> = self.passages.iter().collect();
        let room = passages.iter().map(|passage| passage.text.len()).sum::<usize>() / 4;
        let chosen = self.choose(&passages, room);
        let mut numbers = 0..;
        self.passages.retain(|_| numbers.next().is_some_and(|number| chosen.contains(&number)));
        self.held_bytes = self.passages.iter().map(Passage::held_bytes).sum();
    }

    fn choose(&self, passages: &[&Passage], room: usize) -> BTreeSet<usize> {
        let mut choice = Choice::new(passages, room);
        let entry_of = |found: Option<usize>| {
            let entry = found.map(|at| passages[at].entry);
            (0..passages.len()).filter(move |&at| Some(passages[at].entry) == entry)
        };
        let newest_first = (0..passages.len()).rev();
        choice.take_run(newest_first.clone(), room / NEWEST_SHARE);
        match passages.iter().position(|passage| passage.role == Role::User) {
            Some(opening) => choice.take_run(entry_of(Some(opening)), room / OPENING_SHARE),
            None => choice.take_run(0..passages.len().min(2), room / OPENING_SHARE),
        }
        let summary = passages.iter().rposition(|passage| passage.role == Role::Summary);
        choice.take_run(entry_of(summary), room / SUMMARY_SHARE);
        // What the agent is doing now makes little sense without the request that it serves.
        let request = passages.iter().rposition(|passage| passage.role == Role::User);
        choice.take_run(entry_of(request), room / OPENING_SHARE);
        for at in self.rank(passages) {
            choice.take(at);
        }
        choice.take_run(newest_first, room);
        choice.chosen
    }

    /// The passages that match the question or lie near a match, best first.
    fn rank(&self, passages: &[&Passage]) -> Vec<usize> {
        let seen = self.passages_seen as f32;
        let rarity = |&with: &u32| (1.0 + (seen - with as f32 + 0.5) / (with as f32 + 0.5)).ln();
        let rarities: Vec<_> = self.passages_with_term.iter().map(rarity).collect();
        let mean_length = self.text_seen as f32 / seen;
        let worth = |passage: &Passage, term: usize, frequency: f32| {
            let length = 1.0 + LENGTH_EFFECT * (passage.text.len() as f32 / mean_length - 1.0);
            rarities[term] * frequency / (frequency + SATURATION * length)
        };
        let mut scored = Vec::new();
        let mut best = vec![0.0_f32; rarities.len()];
        for at in 0..passages.len() {
            // Each term counts once, where it is strongest, so that a passage among different
            // words of the question beats one among repeats of the same word.
            let earlier = (0..at).rev().zip(LENT_FORWARD);
            let later = (at + 1..passages.len()).zip(LENT_BACK);
            for (near, share) in earlier.chain(later).chain([(at, 1.0)]) {
                for &(term, frequency) in &passages[near].frequencies {
                    best[term] = best[term].max(share * worth(passages[near], term, frequency));
                }
            }
            let own =
                passages[at].frequencies.iter().map(|&(term, n)| worth(passages[at], term, n));
            let score =
                OWN_WORDS * own.sum::<f32>() + best.iter_mut().map(std::mem::take).sum::<f32>();
            if score > 0.0 {
                scored.push((score, at));
            }
        }
        scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        scored.into_iter().map(|(_, at)| at).collect()
    }
}

/// The passages chosen so far, and the room that is left.
struct Choice<'a> {
    passages: &'a [&'a Passage],
    chosen: BTreeSet<usize>,
    room: usize,
}

impl<'a> Choice<'a> {
    const GAP_LINE_BYTES: usize = GAP.len() + 1;

    fn new(passages: &'a [&'a Passage], room: usize) -> Self {
        Self { passages, chosen: BTreeSet::new(), room: room.saturating_sub(Self::GAP_LINE_BYTES) }
    }

    fn take(&mut self, at: usize) -> bool {
        let passage = self.passages[at];
        let has = |at: Option<usize>| at.is_some_and(|at| self.chosen.contains(&at));
        let mut cost = label(passage.role).len() + passage.text.len() + 1;
        if cost > self.room || has(Some(at)) {
            return has(Some(at));
        }
        if !has(at.checked_sub(1)) && !has(Some(at + 1)) {
            cost += Self::GAP_LINE_BYTES;
        }
        let Some(room) = self.room.checked_sub(cost) else { return false };
        self.room = room;
        self.chosen.insert(at)
    }

    /// Takes passages in order until `share` is spent. The first may pass its share.
    fn take_run(&mut self, run: impl Iterator<Item = usize>, share: usize) {
        let floor = self.room.saturating_sub(share);
        for (count, at) in run.enumerate() {
            let past_share = self.room < floor + self.passages[at].text.len();
            if (count > 0 && past_share && !self.chosen.contains(&at)) || !self.take(at) {
                break;
            }
        }
    }
}

fn frequencies(hits: &[Hit]) -> Box<[(usize, f32)]> {
    let mut frequencies: Vec<(usize, f32)> = Vec::new();
    for hit in hits {
        match frequencies.iter_mut().find(|(term, _)| *term == hit.term) {
            Some((_, frequency)) => *frequency += hit.weight,
            None => frequencies.push((hit.term, hit.weight)),
        }
    }
    frequencies.into()
}

fn render(
    passages: &[&Passage],
    chosen: impl IntoIterator<Item = usize>,
    text_of: impl Fn(&Passage) -> &str,
) -> String {
    let mut text = String::new();
    let mut next = 0;
    let end_line = |text: &mut String, gap: bool| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        if gap {
            text.extend([GAP, "\n"]);
        }
    };
    for at in chosen {
        let passage = passages[at];
        let continues = at == next && passage.part > 0 && at > 0 && !passages[at - 1].last;
        if !continues {
            end_line(&mut text, at > next);
            text.push_str(label(passage.role));
        }
        text.push_str(text_of(passage));
        next = at + 1;
    }
    end_line(&mut text, next < passages.len());
    text
}

fn label(role: Role) -> &'static str {
    match role {
        Role::User => "user: ",
        Role::Assistant => "agent: ",
        Role::Reasoning => "agent reasoning: ",
        Role::ToolCall => "tool call: ",
        Role::ToolResult => "tool result: ",
        Role::ToolError => "tool error: ",
        Role::Summary => "summary of earlier turns: ",
        Role::Text => "",
    }
}

#[cfg(test)]
#[path = "select_tests.rs"]
mod tests;
