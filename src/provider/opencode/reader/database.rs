//! opencode's SQLite database, which holds all its sessions and which btw only reads.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row};
use serde_json::Value;

use crate::conversation::read::log;
use crate::meta::{Env, env_path};
use crate::provider::opencode::data_folder;

/// Only the recovery of its write-ahead log locks a reader out.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) fn path(env: &Env) -> PathBuf {
    let folder = data_folder(env);
    if let Some(named) = env_path(env, "OPENCODE_DB") {
        return folder.join(named);
    }
    // A build off the release channels names its own after its channel.
    let is_one = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "db")
            && log::stem(path).split('-').next() == Some("opencode")
    };
    let written = |path: &PathBuf| {
        log::modified_ms(path).max(log::modified_ms(&path.with_extension("db-wal")))
    };
    log::children(&folder)
        .filter(is_one)
        .max_by_key(written)
        .unwrap_or_else(|| folder.join("opencode.db"))
}

/// Runs `read` on one snapshot. With a write-ahead log, opencode's writes never wait for that.
pub(super) fn read<T>(
    path: &Path,
    read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> io::Result<T> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let uri = uri(&path.canonicalize()?);
    let snapshot = || {
        let mut database = Connection::open_with_flags(uri, flags)?;
        database.busy_timeout(PATIENCE)?;
        let snapshot = database.transaction()?;
        read(&snapshot)
    };
    snapshot().map_err(|error| match error.to_string() {
        error if error.starts_with("no such ") => {
            let missing = error.split(" in SELECT").next().unwrap_or_default();
            io::Error::other(format!(
                "btw does not know this layout ({missing}), so it may need an update"
            ))
        }
        error => io::Error::other(error),
    })
}

/// A column that holds JSON, or null.
pub(super) fn json(row: &Row, column: usize) -> Value {
    let bytes = row.get_ref(column).ok().and_then(|value| value.as_bytes().ok());
    log::json(bytes.unwrap_or_default().into())
}

/// With no log beside it, no opencode has it open. Even a reader would then make the log and its
/// index, and be unable to remove them, unless it is told that the file will not change.
fn uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_encoded_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    let mut wal = path.as_os_str().to_owned();
    wal.push("-wal");
    if Path::new(&wal).exists() { uri } else { uri + "?immutable=1" }
}
