use super::*;
use crate::conversation::Kind;
use crate::conversation::read::{Glance, Turn, log};
use crate::provider::known::finder;
use crate::provider::sample::{Sample, shown};

const DUMP: &str = include_str!("../../../../tests/fixtures/opencode.sql");
const ID: &str = "ses_d4df49768ffeJUuXafaNomuISU";

/// The real database, after `changes`, and opencode's own connection to it.
fn sample(changes: &str) -> (Sample, Connection) {
    // The name has all that is special in a URI.
    let mut sample = Sample::new("da ta?#%/opencode/opencode.db", ID, "");
    let data = sample.path.ancestors().nth(2).unwrap().display().to_string();
    sample.env.insert("XDG_DATA_HOME".into(), data);
    let writer = Connection::open(&sample.path).unwrap();
    let set_up = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA busy_timeout = 0";
    writer.execute_batch(&format!("{set_up}; {DUMP}; {changes}")).unwrap();
    (sample, writer)
}

/// Deletes the messages after the first that holds `text`, itself or in a part.
fn up_to(text: &str) -> String {
    format!(
        "DELETE FROM message WHERE id > (SELECT min(id) FROM
            (SELECT id, data FROM message UNION SELECT message_id, data FROM part)
            WHERE instr(data, '{text}'));"
    )
}

#[test]
fn a_real_session_is_read_truly() {
    let (sample, _writer) = sample("");
    let read = sample.read(&Opencode);
    insta::assert_snapshot!(shown(&read));
    assert_eq!(
        [read.findings.model, read.findings.route],
        ["lab/lab-model", "lab"].map(|it| Some(it.into()))
    );
}

#[test]
fn its_turn_is_known_after_each_kind_of_message() {
    for (text, turn) in [
        ("Fix the total", Turn::Open),
        ("prices are in cents", Turn::Open),
        ("now in euros", Turn::Over),
        ("scripted 400", Turn::Failed),
        ("MessageAbortedError", Turn::Over),
        ("rejected permission", Turn::Over),
        ("typed in the shell", Turn::Over),
        ("So far:", Turn::Over),
        ("And lint it too", Turn::Open),
    ] {
        assert_eq!(sample(&up_to(text)).0.read(&Opencode).findings.turn, turn, "{text}");
    }
}

#[test]
fn a_subagent_is_no_session_but_its_latest_step_is_found() {
    let (sample, _writer) = sample(&up_to(r#""command":"ls""#));
    assert_eq!(sample.listed(), [format!("opencode {ID} Fixing the cart total /home/dev/shop")]);
    let subagents = Glance::subagents(&Opencode, sample.store(), None);
    let doing: Vec<_> = subagents.iter().filter_map(Glance::doing).collect();
    assert_eq!(doing, ["bash command=ls description=Run it"]);
}

#[test]
fn a_session_with_no_title_yet_is_listed_under_its_first_request() {
    let (sample, writer) = sample("UPDATE session SET title = 'New session - 2026-12-26'");
    let listed = [format!("opencode {ID} Fix the total in cart.py. /home/dev/shop")];
    // First with all of it in the write-ahead log, and then with none.
    assert_eq!(sample.listed(), listed);
    drop(writer);
    assert_eq!(sample.listed(), listed);
}

#[test]
fn what_is_undone_is_gone_before_its_rows_are() {
    let undo = "UPDATE session SET revert = json_object('messageID',
        (SELECT message_id FROM part WHERE data LIKE '%Ask a helper%'))";
    let read = sample(undo).0.read(&Opencode);
    assert_eq!(read.doing().unwrap(), "The total is now in euros.");
    assert_eq!(read.overview.checkpoint.unwrap().entries, read.entries.len());
}

#[test]
fn a_queued_message_was_taken_mid_turn_or_else_followed_a_crash() {
    let reply = format!(
        r#"INSERT INTO message VALUES('msg_z', '{ID}', 1798283999000, 0, '{{"role":"assistant"}}');"#
    );
    let complete = "UPDATE message SET data = json_set(data, '$.time.completed', 1798283998000)
        WHERE id = (SELECT message_id FROM part WHERE data LIKE '%Running it.%')";
    let last = |changes: &str| {
        let read = sample(changes).0.read(&Opencode);
        (read.entries.last().unwrap().kind, read.overview.pending.len())
    };
    assert_eq!(last(&format!("{reply}{complete}")).0, Kind::Interjection);
    assert_eq!(last(&reply), (Kind::User, 0));
}

#[test]
fn neither_btw_nor_opencode_waits_for_the_other() {
    let (sample, writer) = sample("BEGIN IMMEDIATE; UPDATE session SET title = 'Renamed'");
    assert_eq!(sample.read(&Opencode).findings.title.unwrap(), "Fixing the cart total");
    database::read(&sample.path, |reader| {
        let title = || {
            reader.query_one("SELECT max(title) FROM session", [], |row| row.get::<_, String>(0))
        };
        assert_eq!(title()?, "Fixing the cart total");
        writer.execute_batch("COMMIT; BEGIN EXCLUSIVE; DELETE FROM part; COMMIT")?;
        assert_eq!(title()?, "Fixing the cart total");
        assert!(reader.execute("DELETE FROM part", []).is_err());
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_database_that_is_closed_is_left_as_it_was() {
    let (sample, _) = sample("");
    let files = || -> Vec<_> {
        log::children(sample.path.parent().unwrap()).map(|it| std::fs::read(it).unwrap()).collect()
    };
    let before = files();
    assert_eq!(sample.listed().len(), 1);
    assert!(before.len() == 1 && files() == before);
}

#[test]
fn an_unknown_layout_or_a_damaged_file_is_an_error_for_opencode_alone() {
    for (change, cause) in [
        ("ALTER TABLE part RENAME TO piece", "know this layout (no such table: part)"),
        (
            "ALTER TABLE session RENAME directory TO place",
            "know this layout (no such column: directory)",
        ),
        ("", "not a database"),
    ] {
        let (sample, _) = sample(change);
        if change.is_empty() {
            std::fs::write(&sample.path, "damaged ".repeat(99)).unwrap();
        }
        let other = include_str!("../../../../tests/fixtures/claude.jsonl");
        sample.write(".claude/projects/-home-dev-shop/other.jsonl", other);
        let finder = finder(&sample.env);
        assert_eq!(finder.all().map(|it| it.provider).collect::<Vec<_>>(), ["claude"]);
        let failures: Vec<_> = finder.failures().into_iter().map(|it| it.message).collect();
        assert!(matches!(&failures[..], [only] if only.contains(cause)), "{failures:?}");
    }
}

#[test]
fn a_call_counts_as_a_change_before_its_reply_is_complete() {
    let later = "UPDATE part SET data = json_set(data, '$.state.time.start', 4000000000000)
        WHERE data ->> 'type' = 'tool'";
    assert_eq!(sample(later).0.read(&Opencode).findings.modified_ms, Some(4_000_000_000_000));
}
