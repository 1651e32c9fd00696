//! The SQLite database, which several btw processes can share.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::blocking;
use crate::{Error, ErrorKind, Result, lock, os};

const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("../../../migrations/01-blocks-events-history.sql")),
    M::up(include_str!("../../../migrations/02-queue-and-hosted-sessions.sql")),
    M::up(include_str!("../../../migrations/03-threads.sql")),
    M::up(include_str!("../../../migrations/04-prompt-layouts.sql")),
];

const LOCK_PATIENCE: Duration = Duration::from_secs(3);

const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 256;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;";

#[derive(Clone)]
pub(crate) struct Database {
    path: Arc<Path>,
    connection: Arc<Mutex<Connection>>,
}

impl Database {
    /// Blocks. Only one process at a time may call it, since SQLite does not wait for the lock
    /// when it sets up a new file.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| explain(path, &cause);
        let mut connection = Connection::open(path).map_err(failed)?;
        connection.busy_timeout(LOCK_PATIENCE).map_err(failed)?;
        // Otherwise a cached query with a range in it is compiled again for each new bound.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(failed)?;
        // Read before anything is written, so that a file that is refused stays as it was.
        let version: usize = connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .map_err(failed)?;
        if version > MIGRATIONS.len() {
            return Err(refusal(path, "was written by a newer btw. Update btw, or set BTW_HOME"));
        }
        os::make_private(path)?;
        connection.execute_batch(SETTINGS).map_err(failed)?;
        if version < MIGRATIONS.len() {
            let migrated = Migrations::from_slice(MIGRATIONS).to_latest(&mut connection);
            migrated.map_err(|cause| Error::storage(path, cause))?;
        }
        Ok(Self { path: path.into(), connection: Arc::new(Mutex::new(connection)) })
    }

    pub(super) fn run<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        work(&mut lock(&self.connection)).map_err(|cause| explain(&self.path, &cause))
    }

    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.clone();
        blocking(move || database.run(work)).await
    }

    /// Empties the write-ahead log, where deleted text would otherwise linger.
    #[cfg(feature = "cli")]
    pub(super) async fn scrub(&self) -> Result<()> {
        self.with(|db| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")).await
    }
}

fn explain(path: &Path, cause: &rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            refusal(path, "is locked by another program. Close that program, and try again")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            refusal(path, "is corrupt, and was left as it is. Restore it, or move it away")
        }
        _ => Error::storage(path, cause),
    }
}

fn refusal(path: &Path, why: impl Display) -> Error {
    Error::new(ErrorKind::Storage, format!("the database {} {why}.", path.display()))
}

/// A value in a JSON column.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let json = serde_json::to_string(&self.0);
        json.map(Into::into).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}
