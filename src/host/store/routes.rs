//! The fingerprints of the routes on which btw has seen agents run.

use rusqlite::{OptionalExtension, params};

use super::database::{Database, Json};
use crate::Result;
use crate::agent::route::Fingerprint;
use crate::conversation::ConversationId;

/// Every method blocks.
pub(in crate::host) struct Routes(pub Database);

impl Routes {
    /// With the process that it was read from, if that was certain.
    pub fn get(&self, id: &ConversationId) -> Result<Option<(Fingerprint, Option<u32>)>> {
        const SQL: &str = "SELECT fingerprint, pid FROM routes WHERE conversation = ?";
        self.0.run(|db| {
            let seen = |row: &rusqlite::Row<'_>| Ok((row.get::<_, Json<_>>(0)?.0, row.get(1)?));
            db.prepare_cached(SQL)?.query_row([id], seen).optional()
        })
    }

    /// A data folder that takes no writes costs only the later check, so that is no error.
    pub fn keep(&self, id: &ConversationId, fingerprint: &Fingerprint, pid: Option<u32>) {
        if self.get(id).is_ok_and(|known| known == Some((fingerprint.clone(), pid))) {
            return;
        }
        let row = params![id, pid, Json(fingerprint)];
        if let Err(error) = self.0.run(|db| db.execute("REPLACE INTO routes VALUES (?, ?, ?)", row))
        {
            tracing::debug!(%error, "a route is not remembered");
        }
    }
}
