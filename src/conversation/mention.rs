//! Finding where something was said in a conversation.

use std::collections::HashMap;

use serde::Serialize;

use super::{CallResult, Entry, Kind, Record, Sink};
use crate::Result;

const CHARS_BEFORE: usize = 24;
const CHARS_SHOWN: usize = 120;

#[derive(Debug, Serialize)]
pub(crate) struct Mention {
    pub entry: u32,
    /// The words around it.
    pub text: String,
}

impl Mention {
    /// The first place on the branch where the user or an agent said `wanted`, in any letter case
    /// and spacing. What tools read and printed does not count. May block.
    pub fn find(record: &dyn Record, wanted: &str) -> Result<Option<Self>> {
        let mut search =
            Search { wanted: on_one_line(wanted).to_lowercase(), found: HashMap::new() };
        let overview = record.replay(&mut search)?;
        let mut branch = overview.branch.into_iter();
        Ok(branch.find_map(|entry| Some(Self { entry, text: search.found.remove(&entry)? })))
    }
}

struct Search {
    wanted: String,
    found: HashMap<u32, String>,
}

impl Sink for Search {
    fn put(&mut self, entry: Entry) {
        if matches!(entry.kind, Kind::Call(_) | Kind::Reasoning | Kind::Subagent) {
            return;
        }
        let said = on_one_line(&entry.text);
        let lower = said.to_lowercase();
        if let Some(at) = lower.find(&self.wanted) {
            let skipped = lower[..at].chars().count().saturating_sub(CHARS_BEFORE);
            let around = said.chars().skip(skipped).take(CHARS_SHOWN);
            self.found.insert(
                entry.number,
                (skipped > 0).then_some('…').into_iter().chain(around).collect(),
            );
        }
    }

    fn resolve(&mut self, _: u32, _: CallResult) {}
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
