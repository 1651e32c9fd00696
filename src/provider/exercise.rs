//! Feeds arbitrary input to every translator and log reader, for property tests and the fuzzer.

use std::io::Write;

use serde_json::Value;

use super::log::Window;
use super::terminal::glance;
use crate::agent::driver::{Driver, Effects, Signal};
use crate::agent::{Access, Resume};
use crate::context::Selector;
use crate::provider::{PROVIDERS, acp, claude, codex};

const BUDGET: usize = 512;

/// Gives each line to each translator as a frame, and returns all that they signal.
pub(crate) fn translate(lines: &str, access: Access) -> [Vec<Signal>; 3] {
    let session = acp::Session {
        cwd: "/".into(),
        access,
        resume: Resume::Fresh,
        mode: (access == Access::ReadOnly).then(|| "plan".into()),
        model: None,
        model_is_set: true,
        meta: None,
    };
    let thread = serde_json::json!({"config": {}});
    let drivers: [Box<dyn Driver>; 3] = [
        Box::new(claude::driver::StreamJson::new(access, None)),
        Box::new(codex::driver::AppServer::new(access, Resume::Fresh, thread, None)),
        Box::new(acp::Client::new(session)),
    ];
    drivers.map(|mut driver| {
        let mut out = Effects::default();
        driver.open(&mut out);
        driver.prompt("", "why?", &mut out);
        for line in lines.lines() {
            match line.parse::<Value>() {
                Ok(frame) => driver.frame(&frame, &mut out),
                Err(_) => driver.diagnostic(line, &mut out),
            }
        }
        out.signals.into()
    })
}

/// Panics only if a parser does, or if a selection passes its budget.
#[allow(clippy::missing_panics_doc, reason = "the line above")]
pub fn parse_everything(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for access in [Access::None, Access::ReadOnly, Access::Full] {
        translate(&text, access);
    }
    let mut log = tempfile::NamedTempFile::new().expect("a temporary file");
    log.write_all(bytes).expect("room for it");
    let question = text.lines().last().unwrap_or_default();
    for logs in PROVIDERS.iter().filter_map(|provider| provider.reader) {
        glance(logs, log.path(), Window::Tail(bytes.len() as u64 / 2));
        let mut selector = Selector::new(question, BUDGET);
        let reading = logs.read(log.path(), Window::Whole, &mut selector).expect("a readable file");
        assert!(selector.finish(&reading.branch, reading.in_progress).text.len() <= BUDGET);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use serde_json::json;

    use super::*;
    use crate::AgentEvent;

    const LOGS: [&str; 3] = [
        include_str!("../../tests/fixtures/claude.jsonl"),
        include_str!(
            "../../tests/fixtures/codex/rollout-2026-12-25T19-46-09-01a2aebd-4706-7291-84a6-4fff89ed367a.jsonl"
        ),
        include_str!("../../tests/fixtures/gemini.jsonl"),
    ];
    const FRAMES: &str = include_str!("../../tests/fixtures/frames.jsonl");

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

    fn odd_value() -> impl Strategy<Value = Value> {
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
                glance(PROVIDERS[provider].reader.unwrap(), log.path(), Window::Whole).0
            };
            let mut rows: Vec<_> = LOGS[provider].lines().collect();
            let (whole, at) = (read(&rows), row.index(rows.len()));
            let torn = &rows[at][..rows[at].floor_char_boundary(cut.index(rows[at].len()))];
            rows.insert(at, torn);
            prop_assert_eq!(read(&rows), whole);
        }

        #[test]
        fn every_translator_gives_the_text_once_whatever_else_arrives(
            deltas in prop::collection::vec(".{1,8}", 1..6),
            noise in odd_value(),
        ) {
            let mut frames = Vec::new();
            for delta in &deltas {
                let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": delta}});
                frames.extend([
                    json!({"type": "stream_event", "event": {"delta": {"text": delta}}}),
                    json!({"method": "item/agentMessage/delta", "params": {"itemId": "m", "delta": delta}}),
                    json!({"method": "session/update", "params": {"update": update}}),
                    json!({"type": "system", "event": noise, "method": noise, "params": noise}),
                ]);
            }
            let whole = deltas.concat();
            frames.push(json!({"type": "assistant", "message": {"content": [{"type": "text", "text": whole}]}}));
            frames.push(json!({"method": "item/completed", "params": {"item": {"type": "agentMessage", "id": "m", "text": whole}}}));
            let lines = frames.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
            for signals in translate(&lines, Access::None) {
                let texts = signals.into_iter().filter_map(|signal| match signal {
                    Signal::Event(AgentEvent::AssistantText { delta }) => Some(delta),
                    _ => None,
                });
                prop_assert_eq!(texts.collect::<String>(), whole.clone());
            }
        }
    }
}
