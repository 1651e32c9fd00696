//! Which session each running opencode holds, and whether it awaits an approval.
//!
//! The database says neither. Its diagnostic log does, under an id for each run of the program,
//! and a run is matched with a process as a session would be.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::database;
use crate::conversation::Need;
use crate::conversation::find::{
    Activity, Listed, Machine, Presence, Process, Trace, by_times, pair,
};
use crate::conversation::read::{Extent, Reach, log};
use crate::provider::opencode::{NAME, Opencode, data_folder};
use crate::{Error, Result};

/// Once approved, these end at once or begin to report. Others may run on unchanged.
const TELLING_TOOLS: [&str; 9] =
    ["bash", "edit", "write", "apply_patch", "read", "glob", "grep", "skill", "task"];

/// The calls of a session and of its subagents that were made by a time, and have not begun to report.
const SILENT_CALLS: &str = "
    SELECT part.data ->> 'tool' FROM session JOIN part ON part.message_id = (
        SELECT id FROM message WHERE session_id = session.id AND data ->> 'role' = 'assistant'
        ORDER BY time_created DESC, id DESC LIMIT 1)
    WHERE (session.id = ?1 OR session.parent_id = ?1) AND part.time_created <= ?2
        AND part.data ->> '$.state.status' = 'running' AND part.data -> '$.state.metadata' IS NULL";

/// One run of the program, as far as the end of the diagnostic log shows it.
#[derive(Default)]
struct Run {
    started_ms: u64,
    logged_ms: u64,
    folder: Option<PathBuf>,
    /// Those in which it has run a turn, the latest last.
    sessions: Vec<String>,
    asked_ms: Option<u64>,
}

pub(super) fn sessions(machine: &Machine) -> Result<Vec<Presence>> {
    let path = database::path(&machine.env);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for process in
        machine.named(NAME).into_iter().filter(|it| it.shares_account(machine, database::path))
    {
        by_folder.entry(process.folder.clone().unwrap_or_default()).or_default().push(process);
    }
    if by_folder.is_empty() {
        return Ok(Vec::new());
    }
    let runs = runs(&data_folder(&machine.env).join("log/opencode.log"));
    let held = database::read(&path, |database| {
        let mut held = Vec::new();
        for (folder, processes) in by_folder {
            held.extend(in_folder(machine, database, &path, &folder, processes, &runs)?);
        }
        Ok(held)
    });
    held.map_err(|cause| Error::unreadable(&path, cause))
}

fn in_folder(
    machine: &Machine,
    database: &Connection,
    path: &Path,
    folder: &Path,
    processes: Vec<Process>,
    runs: &[Run],
) -> rusqlite::Result<Vec<Presence>> {
    let stored = super::sessions(database, path, Some(&[folder.into()]))?;
    let with_id = |id: &String| stored.iter().map(|(session, _)| session).find(|it| it.id == *id);
    let logged = runs.iter().filter_map(|run| {
        let session = run.sessions.iter().rev().find_map(with_id);
        let listed = session.cloned().unwrap_or_default();
        let trace = Trace { listed, started_ms: run.started_ms, modified_ms: run.logged_ms };
        (session.is_some() || run.folder.as_deref() == Some(folder))
            .then_some((trace, (Some(run), session)))
    });
    // Logging can be turned down, and then the sessions' own times must do.
    let unlogged =
        stored.iter().filter(|(it, _)| runs.iter().all(|run| !run.sessions.contains(&it.id)));
    let unlogged = unlogged.map(|&(ref session, started_ms)| {
        let modified_ms = session.modified_ms.unwrap_or(started_ms);
        (Trace { listed: session.clone(), started_ms, modified_ms }, (None, Some(session)))
    });
    let recent = logged.chain(unlogged).filter(|it| it.0.modified_ms >= processes[0].started_ms);
    let (traces, known): (Vec<_>, Vec<_>) = recent.unzip();
    let guess = |all: &[Process], traces: &[Trace]| by_times(all, traces, |_| false);

    let mut presences = Vec::<Presence>::new();
    for pairing in pair(machine, &Opencode, processes, &traces, guess) {
        let (run, session) = pairing.session.map_or((None, None), |at| known[at]);
        let process = &pairing.process;
        let session = session.or_else(|| resumed(process, &stored)).cloned();
        // With a subcommand, such as `serve`, it is no agent until it has a session.
        let is_terminal = process.args.get(1).is_none_or(|arg| arg.starts_with('-'));
        let listed = session.or_else(|| is_terminal.then(|| Listed::unwritten(NAME, process)));
        let Some(listed) = listed.filter(|it| presences.iter().all(|held| held.listed.id != it.id))
        else {
            continue;
        };
        let silent = match run.and_then(|run| run.asked_ms) {
            Some(ms) => database
                .prepare(SILENT_CALLS)?
                .query_map((&listed.id, ms), |row| row.get(0))?
                .collect(),
            None => Ok(Vec::<String>::new()),
        }?;
        let is_waiting = silent.iter().any(|tool| TELLING_TOOLS.contains(&tool.as_str()));
        presences.push(Presence {
            activity: is_waiting.then_some(Activity::Waiting(Need::Approval)),
            logs_every_wait: run.is_some() && silent.is_empty(),
            ..pairing.presence(listed)
        });
    }
    Ok(presences)
}

/// The session that `process` was told to open.
fn resumed<'a>(process: &Process, stored: &'a [(Listed, u64)]) -> Option<&'a Listed> {
    let mut stored = stored.iter().map(|(session, _)| session);
    if process.has_arg(&["--fork"]) {
        None
    } else if process.has_arg(&["-c", "--continue"]) {
        stored.max_by_key(|session| session.modified_ms)
    } else {
        stored.find(|session| process.args.iter().any(|arg| arg.ends_with(&session.id)))
    }
}

fn runs(log: &Path) -> Vec<Run> {
    let mut runs = HashMap::<String, Run>::new();
    let _ = log::rows(log, Extent::Recent(Reach::Far), |line| {
        note(&mut runs, line.trim_end());
        true
    });
    runs.into_values().collect()
}

/// A line is `timestamp=… level=… run=… message=…`, and more fields.
fn note(runs: &mut HashMap<String, Run>, line: &str) -> Option<()> {
    let mut fields = line.splitn(4, ' ');
    let at_ms = log::time_ms(fields.next()?.strip_prefix("timestamp=")?)?;
    let id = fields.nth(1)?.strip_prefix("run=")?;
    let run = runs.entry(id.into()).or_insert_with(|| Run { started_ms: at_ms, ..Run::default() });
    run.logged_ms = at_ms;
    let message = fields.next()?.strip_prefix("message=")?;
    if let Some(folder) = message.strip_prefix("\"creating instance\" directory=") {
        run.folder = Some(serde_json::from_str(folder).unwrap_or_else(|_| folder.into()));
    } else if let Some(rest) = message.strip_prefix("loop session.id=") {
        let session = rest.split(' ').next()?;
        run.sessions.retain(|known| known != session);
        run.sessions.push(session.into());
    } else if message.starts_with("asking id=per_") {
        run.asked_ms = Some(at_ms);
    }
    Some(())
}
