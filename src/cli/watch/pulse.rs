//! Cheap signs that an agent may have changed, so that idle ones cost next to nothing to watch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};

use crate::conversation::Conversation;
use crate::conversation::find::Machine;
use crate::host::config::DATABASE;
use crate::provider::known::KNOWN;
use crate::{Env, os};

/// Going through all processes costs ten times as much as the rest.
const SCAN_EVERY: Duration = Duration::from_millis(800);

pub(super) struct Pulse<'a> {
    env: &'a Env,
    /// Where btw's own panes are stored.
    database: PathBuf,
    /// The processes that are named like agents, when they were listed, and since when they are these.
    processes: Vec<u32>,
    scanned: Instant,
    changed: Option<Instant>,
}

impl<'a> Pulse<'a> {
    pub fn new(data: &Path, env: &'a Env) -> Self {
        Self {
            env,
            database: data.join(DATABASE),
            processes: processes(),
            scanned: Instant::now(),
            changed: None,
        }
    }

    /// It changes when one of `running` writes, says something new of itself, or ends.
    pub fn stamp(&self, running: &[Conversation]) -> (u64, usize) {
        let mut files: Vec<_> =
            running.iter().map(|it| it.path.clone()).chain([self.database.clone()]).collect();
        let databases =
            files.iter().filter(|it| it.extension().is_some_and(|it| it == "db" || it == "sqlite"));
        files
            .extend(databases.map(|it| format!("{}-wal", it.display()).into()).collect::<Vec<_>>());
        let accounts = running.iter().filter(|it| it.account.is_some()).map(|it| it.env(self.env));
        for env in accounts {
            files.extend(KNOWN.iter().flat_map(|it| it.reader.state_files(&env)));
        }
        files.extend(KNOWN.iter().flat_map(|it| it.reader.state_files(self.env)));
        let pids = running.iter().filter_map(|it| Pid::from_raw(it.pid?.cast_signed()));
        (os::stamp(files), pids.filter(|&it| test_kill_process(it).is_ok()).count())
    }

    /// How long ago a process that is named like an agent last began or ended.
    pub fn since_processes_changed(&mut self) -> Duration {
        if self.scanned.elapsed() >= SCAN_EVERY {
            let before = std::mem::replace(&mut self.processes, processes());
            self.scanned = Instant::now();
            self.changed = (before != self.processes).then_some(self.scanned).or(self.changed);
        }
        self.changed.map_or(Duration::MAX, |it| it.elapsed())
    }
}

fn processes() -> Vec<u32> {
    Machine::new(Env::new()).pids_of(&KNOWN.map(|it| it.name))
}
