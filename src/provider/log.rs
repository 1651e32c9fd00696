//! What the readers of all session logs share. Logs are only ever read.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::meta::Env;
use crate::transcript::Sink;

/// A longer row is skipped, so that one row cannot exhaust memory.
pub(super) const MAX_ROW_BYTES: u64 = 16 << 20;

/// A provider's session logs.
pub(crate) trait Logs: Sync {
    /// The folder that holds them all.
    fn root(&self, env: &Env) -> PathBuf;

    /// The logs of sessions in `folders`, or of all sessions. This must be quick for thousands
    /// of logs, so it may list a log that a closer look rules out.
    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Vec<Listed>;

    /// Whether this row can only be from this provider's log.
    fn recognises(&self, row: &Value) -> bool;

    /// Sends the conversation to `sink`. A row that cannot be read costs only itself.
    fn read(&self, path: &Path, window: Window, sink: &mut dyn Sink) -> io::Result<Reading>;
}

pub(crate) struct Listed {
    pub path: PathBuf,
    /// As much of the session's id as the file's name shows.
    pub id: String,
    /// Where the session ran, if that is known without reading the log.
    pub folder: Option<PathBuf>,
    pub live: bool,
}

/// The part of a log to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Window {
    Whole,
    /// The rows that start in the first so many bytes.
    Head(u64),
    /// The rows that start in the last so many bytes.
    Tail(u64),
}

/// What a log says, besides its entries.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// The numbers of the entries on the user's branch, in order.
    pub branch: Vec<Range<u32>>,
    pub in_progress: bool,
    pub session: Option<String>,
    pub folder: Option<PathBuf>,
    pub model: Option<String>,
    /// The end of the latest finished turn, through which the session can be forked.
    pub checkpoint: Option<String>,
    pub subagent: bool,
}

impl Reading {
    pub(super) fn extend_branch(&mut self, entries: Range<u32>) {
        match self.branch.last_mut() {
            _ if entries.is_empty() => {}
            Some(last) if last.end == entries.start => last.end = entries.end,
            _ => self.branch.push(entries),
        }
    }
}

/// Calls `take` with each row in the window, until it returns false.
pub(super) fn rows(
    path: &Path,
    window: Window,
    mut take: impl FnMut(&str) -> bool,
) -> io::Result<()> {
    let mut file = File::open(path)?;
    let mut left = file.metadata()?.len();
    match window {
        Window::Whole => {}
        Window::Head(bytes) => left = left.min(bytes),
        // This lands inside a row, which then reads as a torn one.
        Window::Tail(bytes) => left -= file.seek(SeekFrom::Start(left.saturating_sub(bytes)))?,
    }
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut row = Vec::new();
    while left > 0 {
        row.clear();
        let length = reader.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut row)? as u64;
        left = left.saturating_sub(length);
        if length == MAX_ROW_BYTES && !row.ends_with(b"\n") {
            left = left.saturating_sub(reader.skip_until(b'\n')? as u64);
        } else if length == 0
            || str::from_utf8(&row).is_ok_and(|row| !take(row.trim_start_matches('\u{feff}')))
        {
            break;
        }
    }
    Ok(())
}

/// The paths in `folder`. A folder that cannot be read has none.
pub(super) fn children(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

pub(super) fn is_jsonl(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}

/// Whether `text` opens with one of the `tags` in which a CLI injects text as the user.
pub(super) fn is_injected(text: &str, tags: &[&str]) -> bool {
    let name = text.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    name.is_some_and(|name| tags.contains(&name))
}
