//! Which threads a Codex holds, and which terminal shows each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{daemon, files};
use crate::conversation::Need;
use crate::conversation::find::{Activity, Lifespan, Listed, Machine, Presence, Process, pair};
use crate::conversation::read::log;
use crate::json::{count, items, some_text, text};
use crate::provider::codex::{NAME, account_folder};

/// A Codex with one of these is not a terminal.
const SERVICES: [&str; 5] = ["app-server", "mcp-server", "exec-server", "sandbox", "agents"];
pub(super) const HEADLESS: [&str; 3] = ["exec", "e", "review"];

pub(super) fn threads(machine: &Machine) -> Vec<Presence> {
    let account = account_folder(&machine.env);
    let locks = log::children(account.join("thread-writer-locks"));
    let is_held = |lock: &PathBuf| log::open(lock).is_ok_and(|it| it.try_lock_shared().is_err());
    let locks = locks.filter(|lock| !log::stem(lock).starts_with('.')).filter(is_held);
    let mut locked: BTreeSet<_> = locks.map(|lock| log::stem(&lock).to_owned()).collect();
    let loaded = daemon::loaded_threads(&account).unwrap_or_default();
    if locked.is_empty() && loaded.is_empty() {
        return Vec::new();
    }
    let mut processes = machine.named(NAME);
    processes.retain(|it| !it.has_arg(&SERVICES) && it.shares_account(machine, account_folder));

    let mut threads = Vec::new();
    for thread in &loaded {
        locked.remove(text(&thread["id"]));
        threads.extend(Held::by_daemon(thread, &loaded));
    }
    let names = if locked.is_empty() { [].into() } else { files::names(&machine.env) };
    let mut rollouts = files::rollouts(&files::root(&machine.env));
    while let Some(path) = (!locked.is_empty()).then(|| rollouts.next()).flatten() {
        if let Some(id) = locked.take(files::thread_id(&path)) {
            let title = names.get(&id).cloned();
            threads.extend(Held::by_lock(Listed { title, ..Listed::new(path, id, None) }));
        }
    }
    seat(&mut threads, processes, machine);
    // The daemon keeps a thread for a while after its terminal has quit or moved on.
    threads.retain(|it| !it.needs_terminal || it.presence.process.is_some());
    threads.into_iter().map(|thread| thread.presence).collect()
}

struct Held {
    presence: Presence,
    lifespan: Lifespan,
    is_terminals: bool,
    /// Only a terminal that shows it makes it a running agent.
    needs_terminal: bool,
}

impl Held {
    fn by_daemon(thread: &Value, loaded: &[Value]) -> Option<Self> {
        if thread["ephemeral"] == true || thread["parentThreadId"].is_string() {
            return None;
        }
        let (id, path) = (some_text(&thread["id"])?, some_text(&thread["path"])?.into());
        let mut children = loaded.iter().filter(|it| descends(it, &id, loaded));
        let asking = children.find(|child| matches!(activity(child), Some(Activity::Waiting(_))));
        let activity = activity(asking.unwrap_or(thread));
        let is_terminals = thread["originator"] == "codex-tui";
        let (name, folder) = (some_text(&thread["name"]), some_text(&thread["cwd"]));
        let listed =
            Listed { title: name.clone(), ..Listed::new(path, id, folder.map(PathBuf::from)) };
        let subagent_path = asking.and_then(|child| some_text(&child["path"])).map(PathBuf::from);
        let [started_ms, modified_ms] =
            ["createdAt", "updatedAt"].map(|key| count(&thread[key]).saturating_mul(1000));
        Some(Self {
            presence: Presence { listed, activity, name, subagent_path, ..Presence::default() },
            lifespan: Lifespan { started_ms, modified_ms },
            is_terminals,
            needs_terminal: is_terminals && activity == Some(Activity::Idle),
        })
    }

    fn by_lock(mut listed: Listed) -> Option<Self> {
        let header = files::header(&listed.path);
        if header["source"].is_object() && header["source"].get("custom").is_none() {
            return None;
        }
        listed.folder = some_text(&header["cwd"]).map(PathBuf::from);
        let started_ms = log::time_ms(text(&header["timestamp"])).unwrap_or_default();
        Some(Self {
            lifespan: Lifespan { started_ms, modified_ms: log::modified_ms(&listed.path) },
            presence: Presence {
                name: listed.title.clone(),
                listed,
                // `codex exec` has nobody to ask.
                logs_every_wait: header["source"] == "exec",
                ..Presence::default()
            },
            is_terminals: header["source"] != "exec",
            needs_terminal: false,
        })
    }
}

fn descends(thread: &Value, ancestor: &str, loaded: &[Value]) -> bool {
    let parent = |it: &&Value| loaded.iter().find(|other| other["id"] == it["parentThreadId"]);
    let line = std::iter::successors(Some(thread), parent).take(loaded.len());
    line.skip(1).any(|it| it["id"] == ancestor)
}

fn activity(thread: &Value) -> Option<Activity> {
    let has = |flag: &str| items(&thread["status"]["activeFlags"]).iter().any(|it| it == flag);
    Some(match text(&thread["status"]["type"]) {
        "active" if has("waitingOnApproval") => Activity::Waiting(Need::Approval),
        "active" if has("waitingOnUserInput") => Activity::Waiting(Need::Answer),
        "active" => Activity::Busy,
        "idle" | "systemError" | "notLoaded" => Activity::Idle,
        _ => return None,
    })
}

/// Gives threads their processes. Only a terminal's title, `[state |] [name |] project`, says
/// which thread it shows. Without that, times decide.
fn seat(threads: &mut [Held], processes: Vec<Process>, machine: &Machine) {
    let mut unseated = Vec::new();
    for process in processes {
        let title = machine.pane_of(&process).map(|pane| pane.title).unwrap_or_default();
        let is_shown = |name: &String| {
            let parts = title.rsplit(" | ").skip(1).map(|it| it.trim_end_matches(['…', '.']));
            title.contains(&format!("{name} | "))
                || parts.filter(|it| it.len() > 16).any(|it| name.starts_with(it))
        };
        let mut shown =
            threads.iter_mut().filter(|it| it.presence.name.as_ref().is_some_and(is_shown));
        match (shown.next(), shown.next()) {
            (Some(thread), None) if thread.presence.process.is_none() => {
                thread.seat(process, &title);
            }
            _ => unseated.push((process, title)),
        }
    }
    while let Some((first, _)) = unseated.first() {
        let kind = |process: &Process| (folder(process), !process.has_arg(&HEADLESS));
        let wanted = kind(first);
        let (group, titles): (Vec<_>, Vec<_>) =
            unseated.extract_if(.., |(process, _)| kind(process) == wanted).unzip();
        let mut free: Vec<_> = threads
            .iter_mut()
            .filter(|it| {
                it.presence.process.is_none()
                    && (&it.presence.listed.folder, it.is_terminals) == (&wanted.0, wanted.1)
            })
            .collect();
        // `/new` leaves the old thread loaded, and a title with no name shows that it is not this one.
        if titles.iter().all(|title| {
            wanted.0.as_ref().is_some_and(|it| it.ends_with(title) && !title.is_empty())
        }) {
            let unnamed = free.iter().filter(|it| it.presence.name.is_none()).count();
            free.retain(|it| it.presence.name.is_none() || unnamed < group.len());
        }
        let lifespans: Vec<_> = free.iter().map(|thread| thread.lifespan).collect();
        // For the same reason, a lone terminal shows the thread that was active last.
        let paired = pair(&group, &lifespans, |it| group.len() == 1 || it.has_arg(&["resume"]));
        for ((process, title), at) in group.into_iter().zip(titles).zip(paired) {
            let only = (free.len() == 1 && free[0].presence.process.is_none()).then_some(0);
            at.or(only).into_iter().for_each(|at| free[at].seat(process.clone(), &title));
        }
    }
}

impl Held {
    fn seat(&mut self, process: Process, title: &str) {
        if title.contains("Action Required") {
            self.presence.activity.get_or_insert(Activity::Waiting(Need::Approval));
        }
        self.presence.process = Some(process);
    }
}

fn folder(process: &Process) -> Option<PathBuf> {
    let mut args = process.args.iter().skip_while(|arg| !["-C", "--cd"].contains(&&***arg));
    let chosen = args.nth(1).map_or(Path::new(""), Path::new);
    process.folder.as_ref()?.join(chosen).canonicalize().ok()
}
