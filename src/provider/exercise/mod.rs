//! Feeds arbitrary input to every translator and log reader, for property tests and the fuzzer.

mod drivers;

use std::io::Write;

use crate::context::Digest;
use crate::conversation::Conversation;
use crate::conversation::read::{Extent, Glance, Reach, Store, Stored};
use crate::provider::PROVIDERS;

const BUDGET: usize = 512;

/// Panics only if a parser does, or if a selection passes its budget.
#[allow(clippy::missing_panics_doc, reason = "the line above")]
pub fn parse_everything(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drivers::feed(&text);
    let mut log = tempfile::NamedTempFile::new().expect("a temporary file");
    log.write_all(bytes).expect("room for it");
    let question = text.lines().last().unwrap_or_default();
    let env = crate::Env::new();
    for reader in PROVIDERS.iter().filter_map(|provider| provider.reader) {
        let _ = Glance::at(
            reader,
            Store { path: log.path(), id: "", env: &env },
            Extent::Recent(Reach::Near),
        );
        let conversation = Conversation { path: log.path().into(), ..Conversation::default() };
        if let Ok(digest) =
            Digest::of(&Stored { conversation, reader, env: env.clone() }, question, BUDGET)
        {
            assert!(digest.select(0, BUDGET).text.len() <= BUDGET);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use serde_json::{Value, json};

    use super::*;

    const LOGS: [&str; 3] = [
        include_str!("../../../tests/fixtures/claude.jsonl"),
        include_str!(
            "../../../tests/fixtures/codex/rollout-2026-12-25T19-46-09-01a2aebd-4706-7291-84a6-4fff89ed367a.jsonl"
        ),
        include_str!("../../../tests/fixtures/gemini.jsonl"),
    ];
    const FRAMES: &str = include_str!("../../../tests/fixtures/frames.jsonl");

    /// Puts `odd` in the place of one value, at any depth.
    fn replace(value: &mut Value, path: &[Index], odd: Value) {
        let mut children: Vec<_> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        };
        match path.split_first().filter(|_| !children.is_empty()) {
            Some((step, rest)) => {
                replace(children.swap_remove(step.index(children.len())), rest, odd);
            }
            None => *value = odd,
        }
    }

    pub(super) fn odd_value() -> impl Strategy<Value = Value> {
        select(vec![
            json!(null),
            json!(true),
            json!(-1),
            json!(u64::MAX),
            json!(""),
            json!("é"),
            json!([[]]),
            json!({}),
        ])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_row_of_the_wrong_shape_or_order_breaks_a_parser(
            source in select([&LOGS[..], &[FRAMES; 3]].concat()),
            changes in prop::collection::vec(any::<(Index, Index)>().prop_flat_map(|rows| {
                (Just(rows), prop::collection::vec(any::<Index>(), 1..5), odd_value())
            }), 1..30),
        ) {
            let mut rows: Vec<Value> = source.lines().map(|row| row.parse().unwrap()).collect();
            for ((row, other), path, odd) in changes {
                let (row, other) = (row.index(rows.len()), other.index(rows.len()));
                replace(&mut rows[row], &path, odd);
                rows.swap(row, other.max(row));
            }
            parse_everything(rows.iter().map(Value::to_string).collect::<Vec<_>>().join("\n").as_bytes());
        }

        #[test]
        fn a_torn_row_costs_a_log_no_more_than_itself(provider in 0..3_usize, row: Index, cut: Index) {
            let read = |rows: &[&str]| {
                let mut log = tempfile::NamedTempFile::new().unwrap();
                log.write_all(rows.join("\n").as_bytes()).unwrap();
                let store = Store { path: log.path(), id: "", env: &crate::Env::new() };
                Glance::at(PROVIDERS[provider].reader.unwrap(), store, Extent::All).unwrap().entries
            };
            let mut rows: Vec<_> = LOGS[provider].lines().collect();
            let (whole, at) = (read(&rows), row.index(rows.len()));
            let torn = &rows[at][..rows[at].floor_char_boundary(cut.index(rows[at].len()))];
            rows.insert(at, torn);
            prop_assert_eq!(read(&rows), whole);
        }
    }
}
