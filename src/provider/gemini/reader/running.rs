//! Which log each running Gemini writes. Nothing names it, so times and titles decide.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::conversation::find::{
    Activity, Lifespan, Listed, Locator, Machine, Presence, Process, pair,
};
use crate::conversation::read::{Extent, Glance, Reach, Store, log};
use crate::conversation::{Kind, Need};
use crate::json::{items, text};
use crate::provider::gemini::{Gemini, NAME, user_home};

/// After one of these, a process writes another log.
const MOVES: [&str; 4] = ["/clear", "/new", "/resume", "/chat resume"];
/// A process may have begun this much later than its start time says.
const START_ERROR_MS: u64 = 2000;

pub(super) fn sessions(machine: &Machine) -> Vec<Presence> {
    if !Gemini.roots(&machine.env).iter().any(|root| root.exists()) {
        return Vec::new();
    }
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for process in
        machine.named(NAME).into_iter().filter(|it| it.shares_account(machine, user_home))
    {
        by_folder.entry(process.folder.clone().unwrap_or_default()).or_default().push(process);
    }
    let folders: Vec<_> = by_folder.keys().cloned().collect();
    let mut logs = if folders.is_empty() {
        Vec::new()
    } else {
        Gemini.list(&machine.env, Some(&folders)).unwrap_or_default()
    };
    let mut presences = Vec::new();
    for (folder, processes) in by_folder {
        let started_ms = processes[0].started_ms;
        let own = logs.extract_if(.., |it| it.folder.as_ref() == Some(&folder));
        let own: Vec<_> = own.filter(|it| log::modified_ms(&it.path) >= started_ms).collect();
        presences.extend(in_folder(machine, &processes, &own));
    }
    presences
}

fn in_folder(machine: &Machine, processes: &[Process], logs: &[Listed]) -> Vec<Presence> {
    // For an editor, Gemini opens a log that stays empty before it opens the session's.
    let logs_opened = |it: &Process| 1 + usize::from(it.has_arg(&["--acp", "--experimental-acp"]));
    let (processes, is_session): (Vec<_>, Vec<_>) = processes
        .iter()
        .flat_map(|it| (0..logs_opened(it)).rev().map(|later| (it.clone(), later == 0)))
        .unzip();
    let lifespans: Vec<_> = logs.iter().map(|it| lifespan(it, &processes[0], machine)).collect();
    let mut paired = pair(&processes, &lifespans, |it| it.has_arg(&["--resume", "-r"]));
    if logs.len() > processes.len() {
        follow_moves(&mut paired, logs, &lifespans);
    }
    let paired = paired.into_iter().zip(is_session).map(|(at, is_it)| at.filter(|_| is_it));
    let held = processes.into_iter().zip(paired).filter_map(|(process, at)| {
        let is_headless = process.has_arg(&["-p", "--prompt"]);
        let pane = machine.pane_of(&process).filter(|_| !is_headless);
        Some(Presence {
            listed: logs[at?].clone(),
            activity: pane.and_then(|pane| activity(&pane.title)),
            logs_every_wait: is_headless || process.has_arg(&["--yolo", "-y"]),
            process: Some(process),
            ..Presence::default()
        })
    });
    let mut presences: Vec<_> = held.collect();
    if presences.len() > 1 {
        mend_by_titles(&mut presences, machine);
    }
    presences
}

fn lifespan(listed: &Listed, oldest: &Process, machine: &Machine) -> Lifespan {
    let mut started_ms = None;
    // A log that cannot be read has no start, and is paired only as a resumed one.
    let _ = log::rows(&listed.path, Extent::Opening(Reach::Near), |row| {
        started_ms = log::time_ms(text(&row.parse::<Value>().unwrap_or_default()["startTime"]));
        false
    });
    // One that was over before any process can have got going only seems to have begun after it.
    let doubt = oldest.started_ms..oldest.started_ms + START_ERROR_MS;
    let is_earlier = |started_ms: &u64| {
        let last = doubt.contains(started_ms).then(|| recent(listed, machine).entries.pop());
        last.flatten().is_some_and(|it| it.kind == Kind::Agent && it.at_ms < Some(doubt.end))
    };
    let started_ms = started_ms.filter(|it| !is_earlier(it)).unwrap_or(0);
    Lifespan { started_ms, modified_ms: log::modified_ms(&listed.path) }
}

fn recent(listed: &Listed, machine: &Machine) -> Glance {
    Glance::recent(&Gemini, Store { path: &listed.path, id: &listed.id, env: &machine.env })
}

/// `logs.json` has all that was typed in the project, commands too, with the session of each.
fn follow_moves(paired: &mut [Option<usize>], logs: &[Listed], lifespans: &[Lifespan]) {
    let project = logs[0].path.ancestors().nth(2);
    let typed = project.map(|it| log::json_file(&it.join("logs.json"))).unwrap_or_default();
    for process in 0..paired.len() {
        for _ in 0..logs.len() {
            let Some(at) = paired[process] else { break };
            let last =
                items(&typed).iter().rfind(|it| text(&it["sessionId"]).starts_with(&logs[at].id));
            let moved = last
                .filter(|it| MOVES.iter().any(|command| text(&it["message"]).starts_with(command)));
            let Some(moved_ms) = moved.and_then(|it| log::time_ms(text(&it["timestamp"]))) else {
                break;
            };
            let free = (0..logs.len()).filter(|&it| {
                !paired.contains(&Some(it)) && lifespans[it].modified_ms + 1000 >= moved_ms
            });
            let Some(next) = free.min_by_key(|&it| lifespans[it].started_ms.abs_diff(moved_ms))
            else {
                break;
            };
            paired[process] = Some(next);
        }
    }
}

/// Two that start together can open their logs in either order. A title that contradicts its log
/// gives that away.
fn mend_by_titles(presences: &mut [Presence], machine: &Machine) {
    let shown = |listed: &Listed| {
        let recent = recent(listed, machine);
        (recent.course.is_mid_turn, recent.pending().is_some())
    };
    let fits = |activity, (is_mid_turn, has_pending): (bool, bool)| match activity {
        Some(Activity::Waiting(_)) => has_pending,
        Some(Activity::Busy) => is_mid_turn,
        Some(Activity::Idle) => !is_mid_turn,
        None => true,
    };
    let mut logs: Vec<_> =
        presences.iter().map(|it| (shown(&it.listed), it.listed.clone())).collect();
    for one in 0..logs.len() {
        let agree = |at: usize, log: usize| fits(presences[at].activity, logs[log].0);
        if let Some(other) =
            (0..logs.len()).find(|&it| !agree(one, one) && agree(one, it) && agree(it, one))
        {
            logs.swap(one, other);
        }
    }
    for (presence, (_, listed)) in presences.iter_mut().zip(logs) {
        presence.listed = listed;
    }
}

fn activity(title: &str) -> Option<Activity> {
    match title.chars().next()? {
        '✋' => Some(Activity::Waiting(Need::Approval)),
        '✦' | '⏲' => Some(Activity::Busy),
        '◇' => Some(Activity::Idle),
        _ => None,
    }
}
