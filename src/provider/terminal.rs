//! Terminal sessions: agents that someone started outside btw, known only through their logs.

use std::cmp::Reverse;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::log::{self, Listed, Logs, Reading, Window};
use crate::context::{Selection, Selector, relay};
use crate::event::{epoch_ms, now_ms};
use crate::meta::Env;
use crate::meta::in_home;
use crate::provider::PROVIDERS;
use crate::transcript::{self, Role, Transcript};
use crate::{Error, ErrorKind, Result};

/// How much of a log is read for its title or its model: a little, then more.
const START_GLANCES: [u64; 3] = [8 << 10, 256 << 10, 8 << 20];
const END_GLANCES: [u64; 2] = [64 << 10, 1 << 20];
/// A log that shows an unfinished turn, and has been silent this long, was most likely abandoned.
const ABANDONED_MS: u64 = 10 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TerminalSession {
    pub id: String,
    pub provider: String,
    pub title: String,
    pub folder: Option<PathBuf>,
    pub path: PathBuf,
    pub modified_ms: u64,
    /// Its CLI is running.
    pub live: bool,
}

/// How a session stands now.
pub(crate) struct Latest {
    pub model: Option<String>,
    pub working: bool,
}

impl TerminalSession {
    /// The session whose log is at `path`. Its content tells which CLI wrote it.
    pub fn at(path: &Path) -> Result<Self> {
        let path = &std::path::absolute(path).map_err(|cause| Error::unreadable(path, cause))?;
        let writer = |row: &Value| readers().find(|(_, logs)| logs.recognises(row));
        let mut found = None;
        let searched = log::rows(path, Window::Head(4 * log::MAX_ROW_BYTES), |row| {
            found = row.parse().ok().as_ref().and_then(writer);
            found.is_none()
        });
        searched.map_err(|cause| Error::unreadable(path, cause))?;
        let as_one_object =
            || writer(&serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?);
        let Some((provider, logs)) = found.or_else(as_one_object) else {
            let message = format!(
                "{} is not a Claude Code, Codex or Gemini CLI log. To send it as text, use --context.",
                path.display()
            );
            return Err(Error::new(ErrorKind::BadRequest, message));
        };
        let listed =
            Listed { path: path.into(), id: log::stem(path).into(), folder: None, live: false };
        Ok(Candidate::new(provider, logs, listed).describe().0)
    }

    /// The part of the conversation that matters to `selector`, and all else that the log says.
    pub fn read(&self, mut selector: Selector) -> Result<(Selection, Reading)> {
        let logs = self.logs()?;
        let reading = relay(&mut selector, |sink| logs.read(&self.path, Window::Whole, sink));
        let reading = reading.map_err(|cause| Error::unreadable(&self.path, cause))?;
        Ok((selector.finish(&reading.branch, reading.in_progress), reading))
    }

    /// The end of the conversation, from the last `bytes` of the log.
    pub fn tail(&self, bytes: u64) -> Result<Transcript> {
        Ok(glance(self.logs()?, &self.path, Window::Tail(bytes)).0)
    }

    pub fn latest(&self) -> Latest {
        let metadata = self.path.metadata().ok();
        let look =
            |window| self.logs().map(|logs| glance(logs, &self.path, window).1).unwrap_or_default();
        let mut reading = Reading::default();
        for bytes in END_GLANCES {
            reading = look(Window::Tail(bytes));
            if reading.model.is_some() || metadata.as_ref().is_none_or(|it| it.len() <= bytes) {
                break;
            }
        }
        // Codex names the model only where a turn starts, which may be far back.
        reading.model = reading.model.or_else(|| look(Window::Head(START_GLANCES[1])).model);
        let written = metadata.and_then(|it| it.modified().ok()).map_or(0, epoch_ms);
        let working =
            reading.in_progress && (self.live || now_ms().saturating_sub(written) < ABANDONED_MS);
        Latest { model: reading.model, working }
    }

    fn logs(&self) -> Result<&'static dyn Logs> {
        readers()
            .find_map(|(name, logs)| (name == self.provider).then_some(logs))
            .ok_or_else(|| Error::internal("a session with no log reader"))
    }
}

/// The sessions of `cwd` and of the folders above it in its project: nearest first, and within a
/// folder the live ones, then the most recent. Each is read only when it is reached.
pub(crate) fn near(env: &Env, cwd: &Path) -> impl Iterator<Item = TerminalSession> + use<> {
    let folders = project_folders(env, cwd);
    let mut candidates = candidates(env, Some(&folders), |_| true);
    let distance = |it: &Candidate| {
        folders.iter().position(|folder| Some(folder) == it.listed.folder.as_ref())
    };
    candidates.sort_by_cached_key(distance);
    // Two folders can share one of Claude's slugs, so the log has the last word on its folder.
    let is_near =
        move |it: &TerminalSession| it.folder.as_ref().is_none_or(|it| folders.contains(it));
    conversations(candidates).filter(is_near)
}

/// Every session: the live ones, then the most recent.
pub(crate) fn all(env: &Env) -> impl Iterator<Item = TerminalSession> + use<> {
    conversations(candidates(env, None, |_| true))
}

/// The session to ask about when none is named.
pub(crate) fn nearest(env: &Env, cwd: &Path) -> Result<TerminalSession> {
    near(env, cwd).next().ok_or_else(|| {
        let roots: Vec<_> =
            readers().map(|(_, logs)| format!("\n  {}", logs.root(env).display())).collect();
        let message = format!(
            "found no agent conversation for {}. btw looked in:{}\n\
             `btw sessions --all` lists those of other folders, and --no-context asks without one.",
            cwd.display(),
            roots.concat(),
        );
        Error::new(ErrorKind::UnknownBlock, message)
    })
}

/// The one session whose id starts with `prefix`.
pub(crate) fn with_id(env: &Env, prefix: &str) -> Result<TerminalSession> {
    let prefix = prefix.trim().to_lowercase();
    let may_match =
        |listed: &Listed| listed.id.starts_with(&prefix) || prefix.starts_with(&listed.id);
    let matching =
        conversations(candidates(env, None, may_match)).filter(|it| it.id.starts_with(&prefix));
    let mut found: Vec<_> = matching.take(6).collect();
    if let Some(exact) = found.iter().position(|it| it.id == prefix || found.len() == 1) {
        return Ok(found.swap_remove(exact));
    }
    let ids: Vec<_> = found.iter().map(|session| session.id.as_str()).collect();
    let message = if ids.is_empty() {
        format!("no conversation or log is called {prefix:?}. `btw sessions --all` lists them.")
    } else {
        format!("{prefix:?} is ambiguous: it starts {}. Give more of the id.", ids.join(", "))
    };
    Err(Error::new(ErrorKind::UnknownBlock, message))
}

/// `cwd` and its ancestors up to the repository's root, or else up to just below the home.
fn project_folders(env: &Env, cwd: &Path) -> Vec<PathBuf> {
    let home = in_home(env, "");
    let mut folders = Vec::new();
    for folder in cwd.ancestors() {
        if !folders.is_empty() && home.starts_with(folder) {
            break;
        }
        folders.push(folder.to_owned());
        if folder.join(".git").exists() {
            break;
        }
    }
    folders
}

fn readers() -> impl Iterator<Item = (&'static str, &'static dyn Logs)> {
    PROVIDERS.iter().filter_map(|provider| Some((provider.name, provider.reader?)))
}

fn candidates(
    env: &Env,
    folders: Option<&[PathBuf]>,
    wanted: impl Fn(&Listed) -> bool,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (provider, logs) in readers() {
        let listed = logs.list(env, folders).into_iter().filter(&wanted);
        candidates.extend(listed.map(|listed| Candidate::new(provider, logs, listed)));
    }
    candidates.sort_by_key(|it| Reverse((it.listed.live, it.modified_ms)));
    candidates
}

/// Leaves out subagents' logs, and those in which nobody has said anything.
fn conversations(candidates: Vec<Candidate>) -> impl Iterator<Item = TerminalSession> {
    let described = candidates.into_iter().map(Candidate::describe);
    described
        .filter(|(session, subagent)| !subagent && !session.title.is_empty())
        .map(|(session, _)| session)
}

struct Candidate {
    provider: &'static str,
    logs: &'static dyn Logs,
    listed: Listed,
    modified_ms: u64,
}

impl Candidate {
    fn new(provider: &'static str, logs: &'static dyn Logs, listed: Listed) -> Self {
        let modified_ms = listed.path.metadata().and_then(|it| it.modified()).map_or(0, epoch_ms);
        Self { provider, logs, listed, modified_ms }
    }

    /// The session, and whether it is a subagent's.
    fn describe(self) -> (TerminalSession, bool) {
        let Listed { path, id, folder, live } = self.listed;
        let (mut title, mut reading) = (None, Reading::default());
        for bytes in START_GLANCES {
            let start;
            (start, reading) = glance(self.logs, &path, Window::Head(bytes));
            let opening =
                start.entries.iter().find(|it| matches!(it.role, Role::User | Role::Summary));
            title = opening.map(|entry| transcript::title(&entry.text));
            if title.is_some()
                || reading.subagent
                || path.metadata().is_ok_and(|it| it.len() <= bytes)
            {
                break;
            }
        }
        let session = TerminalSession {
            // A resumed or forked log can start with another session's rows.
            id: reading
                .session
                .filter(|it| it.starts_with(&id) || uuid::Uuid::try_parse(&id).is_err())
                .unwrap_or(id),
            provider: self.provider.into(),
            title: title.unwrap_or_default(),
            folder: reading.folder.or(folder),
            path,
            modified_ms: self.modified_ms,
            live,
        };
        (session, reading.subagent)
    }
}

/// The user's branch, as far as `window` shows it. A log that cannot be read shows nothing.
pub(crate) fn glance(logs: &dyn Logs, path: &Path, window: Window) -> (Transcript, Reading) {
    let mut everything = Transcript::default();
    let reading = logs.read(path, window, &mut everything).unwrap_or_default();
    let on_branch = reading.branch.iter().cloned().flatten();
    let entries = on_branch.map(|number| everything.entries[number as usize].clone());
    let entries = entries.filter(|entry| !entry.text.is_empty()).collect();
    (Transcript { entries, in_progress: reading.in_progress }, reading)
}
