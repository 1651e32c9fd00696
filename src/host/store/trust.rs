//! The user's answers to "do you trust this folder?".

use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};

use super::database::Database;
use crate::Result;

fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

pub(crate) struct Trust(pub(in crate::host) Database);

impl Trust {
    /// The answer for `folder` or the nearest folder above it, if there is one.
    pub async fn get(&self, folder: &Path) -> Result<Option<bool>> {
        let folder = folder.to_owned();
        self.0
            .with(move |db| {
                let mut query = db.prepare("SELECT trusted FROM trust WHERE folder = ?")?;
                let answer = |it: &Path| {
                    query.query_row([it.to_string_lossy()], |row| row.get(0)).optional().transpose()
                };
                resolved(&folder).ancestors().find_map(answer).transpose()
            })
            .await
    }

    pub async fn set(&self, folder: &Path, trusted: Option<bool>) -> Result<()> {
        let folder = folder.to_owned();
        let written = self.0.with(move |db| {
            let folder = resolved(&folder).display().to_string();
            match trusted {
                Some(trusted) => {
                    db.execute("REPLACE INTO trust VALUES (?, ?)", params![folder, trusted])
                }
                None => db.execute("DELETE FROM trust WHERE folder = ?", [folder]),
            }
        });
        written.await.map(drop)
    }
}
