//! opencode's sessions, which are rows of one SQLite database.

mod database;
mod messages;
#[cfg(any(test, fuzzing))]
mod planted;
mod running;
#[cfg(test)]
mod tests;
mod tools;

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row};
use serde_json::Value;

pub(super) use self::messages::StoredMessage;
use super::Opencode;
use crate::agent::fork::Parent;
use crate::conversation::Call;
use crate::conversation::find::{Listed, Locator, Machine, Presence, Signs};
use crate::conversation::read::{Extent, Findings, Reader, Recorder, Store};
use crate::meta::Env;
use crate::{Error, ErrorKind, Result};

impl Reader for Opencode {
    fn recognises(&self, _: &Value) -> bool {
        false
    }

    fn read(&self, store: Store, extent: Extent, recorder: &mut Recorder) -> io::Result<Findings> {
        database::read(store.path, |database| messages::read(database, store.id, extent, recorder))
    }

    /// The size of the database says nothing of one session's.
    fn is_whole(&self, _: Store, extent: Extent) -> bool {
        extent == Extent::All
    }

    fn call(&self, tool: &str, input: &Value) -> Call {
        tools::call(tool, input)
    }

    fn subagents_within(&self, store: Store) -> Vec<String> {
        let sql = "SELECT id FROM session WHERE parent_id = ? ORDER BY time_updated DESC";
        let ids =
            |it: &Connection| it.prepare(sql)?.query_map([store.id], |row| row.get(0))?.collect();
        database::read(store.path, ids).unwrap_or_default()
    }

    #[cfg(any(test, fuzzing))]
    fn plant(&self, path: &Path, rows: &[u8]) -> io::Result<()> {
        planted::database(path, rows).map_err(io::Error::other)
    }
}

impl Locator for Opencode {
    fn roots(&self, env: &Env) -> Vec<PathBuf> {
        vec![database::path(env)]
    }

    fn list(&self, env: &Env, folders: Option<&[PathBuf]>) -> Result<Vec<Listed>> {
        let path = database::path(env);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let listed = database::read(&path, |database| {
            // An unknown layout is better reported once here than as sessions that are empty.
            messages::check_layout(database)?;
            sessions(database, &path, folders)
        });
        let listed = listed.map_err(|cause| {
            let message =
                format!("opencode's sessions in {} are left out: {cause}.", path.display());
            Error::new(ErrorKind::BadRequest, message)
        })?;
        Ok(listed.into_iter().map(|(session, _)| session).collect())
    }

    fn running(&self, machine: &Machine) -> Result<Vec<Presence>> {
        running::sessions(machine)
    }

    fn signs(&self) -> Signs {
        Signs {
            account_variable: super::ACCOUNT_VARIABLE,
            shell_variable: None,
            headless_args: &["run", "serve", "web", "acp"],
        }
    }
}

/// The title of `parent`, and its messages through its checkpoint.
pub(super) fn session_through(parent: &Parent) -> io::Result<Vec<StoredMessage>> {
    let read = |it: &Connection| messages::through(it, &parent.session, &parent.checkpoint);
    database::read(&parent.path, read)
}

/// The agent of a session's last message, and the session's own permission rules.
pub(super) fn agent_and_rules(path: &Path, session: &str) -> io::Result<(String, Value)> {
    const SQL: &str = "SELECT message.data ->> 'agent', permission
        FROM message JOIN session ON session.id = session_id
        WHERE session_id = ? AND message.data ->> 'role' = 'user'
        ORDER BY message.time_created DESC, message.id DESC LIMIT 1";
    let found = |row: &Row| Ok((row.get(0)?, database::json(row, 1)));
    database::read(path, |it| it.query_one(SQL, [session], found))
}

/// The sessions of `folders`, or all, each with the time at which it began. A subagent's is none.
fn sessions(
    database: &Connection,
    path: &Path,
    folders: Option<&[PathBuf]>,
) -> rusqlite::Result<Vec<(Listed, u64)>> {
    let mut query = database.prepare(
        "SELECT id, directory, time_updated, time_created FROM session
         WHERE parent_id IS NULL AND (?1 IS NULL OR directory IN (SELECT value FROM json_each(?1)))",
    )?;
    let names = folders.map(|all| all.iter().map(|it| it.to_string_lossy()).collect::<Value>());
    let session = |row: &Row| {
        let (id, folder): (String, String) = (row.get(0)?, row.get(1)?);
        let listed = Listed::new(path.into(), id, Some(folder.into()));
        Ok((Listed { modified_ms: row.get(2).ok(), ..listed }, row.get(3).unwrap_or_default()))
    };
    query.query_map([names.map(|it| it.to_string())], session)?.collect()
}
