//! What Claude keeps beside a log. Nothing outside the session's own folders is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::tools;
use crate::conversation::read::{Extent, Store, log, markup};
use crate::json::{items, text};
use crate::meta::env_path;

/// A failure is at the end of a long output, so more of that is kept.
const HEAD_BYTES: u64 = 64 << 10;
const TAIL_BYTES: u64 = 192 << 10;
const PROGRESS_BYTES: u64 = 4 << 10;

pub(super) struct SideFiles {
    /// `<session>/`, beside `<session>.jsonl`.
    own: PathBuf,
    /// The folders in which the one for this session's tasks may be.
    temporary: Vec<PathBuf>,
    /// The log of the subagent that each call started, by the call's id.
    subagents: HashMap<String, PathBuf>,
}

impl SideFiles {
    pub fn of(store: Store) -> Self {
        let chosen = ["CLAUDE_CODE_TMPDIR", "TMPDIR"].map(|name| env_path(store.env, name));
        let user = format!("claude-{}", rustix::process::getuid().as_raw());
        let roots = chosen.into_iter().flatten().chain(["/tmp".into()]);
        let started_by = |log: PathBuf| {
            let meta = log::json_file(&log.with_extension("meta.json"));
            Some((meta["toolUseId"].as_str()?.to_owned(), log))
        };
        Self {
            own: store.path.with_extension(""),
            temporary: roots.map(|root| root.join(&user)).collect(),
            subagents: subagent_logs(store.path).filter_map(started_by).collect(),
        }
    }

    /// The output that a `<persisted-output>` result shows only the start of.
    pub fn persisted(&self, result: &str) -> Option<String> {
        markup::opening_tag(result).filter(|tag| *tag == "persisted-output")?;
        let path = result.split_once("saved to: ")?.1.lines().next()?;
        let name = path.trim().rsplit(['/', '\\']).next()?;
        log::side_file(&self.own.join("tool-results"), name, HEAD_BYTES, TAIL_BYTES)
    }

    /// The end of what a background command has printed.
    pub fn output_of(&self, task: &str) -> Option<String> {
        let name = format!("{task}.output");
        self.task_folders().find_map(|folder| log::side_file(&folder, &name, 0, PROGRESS_BYTES))
    }

    /// The same for the command in the foreground, whose id the log does not have yet.
    pub fn foreground_output(
        &self,
        since_ms: u64,
        is_known: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let files = self.task_folders().flat_map(log::children);
        let mut new = files.filter(|file| {
            !file.is_symlink() && !is_known(log::stem(file)) && log::modified_ms(file) >= since_ms
        });
        let only = new.next()?;
        new.all(|other| other == only).then(|| self.output_of(log::stem(&only)))?
    }

    /// The files that the subagent of the call `id` has changed.
    pub fn edits_by(&self, id: &str) -> Vec<String> {
        let Some(path) = self.subagents.get(id) else { return Vec::new() };
        let marks = tools::EDITORS.map(|tool| format!(r#""name":"{tool}""#));
        let (mut open, mut edited) = (HashMap::<String, Vec<String>>::new(), Vec::new());
        // A log that cannot be read shows no edits.
        let _ = log::rows(path, Extent::All, |row| {
            if marks.iter().chain(open.keys()).any(|mark| row.contains(mark)) {
                for block in items(&row.parse::<Value>().unwrap_or_default()["message"]["content"])
                {
                    let files = tools::call(text(&block["name"]), &block["input"]).files;
                    if !files.is_empty() {
                        open.insert(text(&block["id"]).into(), files);
                    } else if let Some(files) = open.remove(text(&block["tool_use_id"])) {
                        edited.extend(files.into_iter().filter(|_| block["is_error"] != true));
                    }
                }
            }
            true
        });
        edited
    }

    /// The session keeps the folder that it started with, even when its log moves.
    fn task_folders(&self) -> impl Iterator<Item = PathBuf> {
        let session = self.own.file_name().unwrap_or_default();
        self.temporary.iter().flat_map(log::children).map(move |it| it.join(session).join("tasks"))
    }
}

pub(super) fn subagent_logs(log: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = log::children(log.with_extension("").join("subagents"));
    files.filter(|path| log::is_jsonl(path) && !path.is_symlink())
}
