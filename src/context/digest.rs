//! A conversation scored against a question: one pass, in bounded memory, with no index.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::passage::{self, MIN_OUTPUT_BYTES, MIN_PROSE_BYTES, Part};
use super::rank::Statistics;
use super::relay::relay;
use super::terms::Terms;
use super::{forgery, picks};
use crate::Result;
use crate::conversation::{Action, CallResult, Course, Entry, Kind, Outcome, Record, Sink};

/// Past this, entries that are unlikely to be chosen are forgotten as reading goes on.
pub(super) const MAX_HELD_BYTES: usize = 12 << 20;
/// Of a longer result that could not be sent whole, only the ends and the matches are held.
const MAX_RESULT_BYTES: usize = 256 << 10;
/// A call among the newest so many entries may yet turn out to be pending.
const PENDING_REACH: usize = 64;
const MAX_PENDING: usize = 8;

pub(super) struct Held {
    pub number: u32,
    pub at_ms: Option<u64>,
    pub kind: Kind,
    pub said: Part,
    pub result: Option<(Outcome, Part)>,
}

pub(crate) struct Digest {
    terms: Terms,
    /// The most that will be selected.
    budget: usize,
    /// Entries that a follow-up quotes again, and that must not be forgotten.
    pinned: BTreeSet<u32>,
    pub(super) held: BTreeMap<u32, Held>,
    held_bytes: usize,
    /// The newest calls with no result that lost something in cleaning, as they were given.
    uncleaned: BTreeMap<u32, Entry>,
    /// What is held after forgetting, which must not set off forgetting again at once.
    floor_bytes: usize,
    /// The size in a prompt of every entry's own text and of its result, held or not.
    sizes: BTreeMap<u32, [u32; 2]>,
    /// The files that each call has changed, one on a line.
    pub(super) edits: BTreeMap<u32, String>,
    pub(super) statistics: Statistics,
    pub course: Course,
}

impl Digest {
    /// Reads `record`, for selections of at most `budget` bytes that serve `query`. May block.
    pub fn of(record: &dyn Record, query: &str, budget: usize) -> Result<Self> {
        Self::pinning(record, query, budget, BTreeSet::new())
    }

    pub(super) fn pinning(
        record: &dyn Record,
        query: &str,
        budget: usize,
        pinned: BTreeSet<u32>,
    ) -> Result<Self> {
        let terms = Terms::new(query);
        let mut digest = Self {
            statistics: Statistics::new(terms.len()),
            terms,
            budget,
            pinned,
            held: BTreeMap::new(),
            held_bytes: 0,
            uncleaned: BTreeMap::new(),
            floor_bytes: 0,
            sizes: BTreeMap::new(),
            edits: BTreeMap::new(),
            course: Course::default(),
        };
        digest.course = relay(&mut digest, |sink| record.replay(sink))?;
        for (number, call) in std::mem::take(&mut digest.uncleaned) {
            if digest.course.pending.contains(&number) {
                digest.add(call.verbatim());
            }
        }
        Ok(digest)
    }

    /// The size of these entries if nothing is left out.
    pub(super) fn bytes_of(&self, entries: &[u32]) -> usize {
        let sizes = entries.iter().filter_map(|number| self.sizes.get(number)).flatten();
        sizes.map(|&size| size as usize).sum()
    }

    fn part(&mut self, text: String, min_bytes: usize) -> Part {
        let part = Part::new(text, min_bytes, &self.terms);
        self.statistics.count(&part);
        part
    }

    fn add(&mut self, entry: Entry) {
        let Entry { number, at_ms, kind, text, .. } = entry;
        // A snapshot has no entries to forge.
        let text = if kind == Kind::Text && number == 1 { text } else { forgery::disarm(text) };
        let said = self.part(text, if kind.is_call() { MIN_OUTPUT_BYTES } else { MIN_PROSE_BYTES });
        let held = Held { number, at_ms, kind, said, result: None };
        self.sizes.insert(
            number,
            [saturated(picks::line_bytes(&picks::heading(&held), &held.said.text)), 0],
        );
        self.hold(held);
    }

    fn hold(&mut self, held: Held) {
        self.held_bytes += held.bytes();
        self.held_bytes -= self.held.insert(held.number, held).map_or(0, |it| it.bytes());
        let limit = MAX_HELD_BYTES.max(self.budget.saturating_mul(8));
        if self.held_bytes > limit.max(self.floor_bytes + limit / 2) {
            self.forget_the_unlikely(limit / 2);
        }
    }

    /// Keeps about `room` bytes of the entries that the outline or the ranking would choose first.
    /// Entries go whole, so what is left of one never runs into another.
    fn forget_the_unlikely(&mut self, room: usize) {
        let newest = || self.held.values().rev();
        let latest = |kind| newest().find(|it| it.kind == kind);
        let open =
            newest().take(PENDING_REACH).filter(|it| it.kind.is_call() && it.result.is_none());
        let ends = [
            self.held.values().next(),
            newest().next(),
            self.held.values().find(|it| it.kind == Kind::User),
        ];
        let landmarks =
            [latest(Kind::Summary), latest(Kind::Call(Action::Plan)), latest(Kind::User)];
        let certain = ends.into_iter().chain(landmarks).flatten().chain(open.take(MAX_PENDING));
        let mut kept: HashSet<_> = certain.map(|it| it.number).chain(self.pinned.clone()).collect();

        let ranker = self.statistics.ranker();
        let mut matching: Vec<_> = newest().map(|it| (ranker.best_of(it), it)).collect();
        matching.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut keep = |entries: &mut dyn Iterator<Item = &Held>, mut share: usize| {
            for held in entries {
                if let Some(left) =
                    share.checked_sub(held.bytes()).filter(|_| !kept.contains(&held.number))
                {
                    share = left;
                    kept.insert(held.number);
                }
            }
        };
        // A reply seldom repeats the words of what it answers, so a match keeps the next entry too.
        let with_next = matching
            .iter()
            .take_while(|it| it.0 > 0.0)
            .flat_map(|it| self.held.range(it.1.number..).take(2));
        keep(&mut newest(), room / 4);
        keep(&mut newest().filter(|it| it.kind.is_users()), room / 4);
        keep(&mut with_next.map(|(_, held)| held), room / 2);
        self.held.retain(|number, _| kept.contains(number));
        self.held_bytes = self.held.values().map(Held::bytes).sum();
        self.floor_bytes = self.held_bytes;
    }
}

impl Sink for Digest {
    fn put(&mut self, mut entry: Entry) {
        let result = entry.result.take();
        let number = entry.number;
        let may_be_pending =
            (entry.kind.is_call() || entry.kind == Kind::Subagent) && result.is_none();
        let given = may_be_pending.then(|| entry.clone());
        let entry = entry.cleaned();
        self.uncleaned.remove(&number);
        self.uncleaned.extend(
            given.filter(|it| it.text.trim_end() != entry.text.trim_end()).map(|it| (number, it)),
        );
        if self.uncleaned.len() > MAX_PENDING {
            self.uncleaned.pop_first();
        }
        self.add(entry);
        if let Some(result) = result {
            self.resolve(number, result);
        }
    }

    fn resolve(&mut self, call: u32, result: CallResult) {
        self.uncleaned.remove(&call);
        let CallResult { outcome, text, edited } = result.cleaned();
        let mut text = forgery::disarm(text);
        if !edited.is_empty() {
            let one_line = |file: &String| {
                forgery::disarm(file.replace(char::is_control, " ")).replace('\n', " ")
            };
            self.edits.insert(call, edited.iter().map(one_line).collect::<Vec<_>>().join("\n"));
        }
        let bytes = picks::line_bytes(&picks::result_heading(outcome), &text);
        self.sizes.entry(call).or_default()[1] = saturated(bytes);
        let Some(mut held) = self.held.remove(&call) else { return };
        self.held_bytes -= held.bytes();
        if text.len() > MAX_RESULT_BYTES.max(self.budget) {
            text = passage::excerpt(&text, &self.terms.find(&text));
        }
        held.result = Some((outcome, self.part(text, MIN_OUTPUT_BYTES)));
        self.hold(held);
    }
}

impl Held {
    pub fn outcome(&self) -> Option<Outcome> {
        self.result.as_ref().map(|(outcome, _)| *outcome)
    }

    /// Whether the prompt shows its number.
    pub fn is_numbered(&self) -> bool {
        self.kind != Kind::Text && self.number < Entry::FIRST_PASSING
    }

    fn bytes(&self) -> usize {
        let result = self.result.as_ref().map_or(0, |(_, part)| part.held_bytes());
        2 * size_of::<Self>() + self.said.held_bytes() + result
    }
}

fn saturated(bytes: usize) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}
