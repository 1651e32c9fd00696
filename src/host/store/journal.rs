//! The events of chats: stored in order, and published as they are stored.

use rusqlite::{Row, params};

use super::database::{Database, Json};
use crate::event::now_ms;
use crate::host::broker::Broker;
use crate::host::chat_event::{ChatEvent, Recorded};
use crate::host::topic::Event;
use crate::{Result, Transcript};

#[derive(Clone)]
pub(crate) struct Journal {
    pub database: Database,
    pub broker: Broker,
}

impl Journal {
    /// Adds `event` to a chat's transcript.
    pub async fn record(&self, block: &str, event: ChatEvent) -> Result<()> {
        const SQL: &str = "INSERT INTO events
            SELECT ?1, coalesce(max(seq), 0) + 1, ?2, ?3 FROM events WHERE block = ?1 RETURNING seq";
        let (block_id, at, broker) = (block.to_owned(), now_ms(), self.broker.clone());
        let stored = self.database.with(move |db| {
            let row = params![block_id, at, Json(&event)];
            let seq = db.prepare_cached(SQL)?.query_one(row, |row| row.get(0))?;
            // While the database is held, so that subscribers get events in their stored order.
            broker.publish(Event::Chat(Recorded { block_id, seq, at, event }));
            Ok(())
        });
        stored.await
    }

    /// Publishes an event that is not stored.
    pub fn announce(&self, block: &str, event: ChatEvent) {
        let unstored = Recorded { block_id: block.into(), seq: 0, at: now_ms(), event };
        self.broker.publish(Event::Chat(unstored));
    }

    /// Up to `limit` events after the one numbered `after`, oldest first.
    pub async fn events(&self, block: &str, after: u64, limit: u32) -> Result<Vec<Recorded>> {
        const SQL: &str =
            "SELECT seq, at_ms, event FROM events WHERE block = ? AND seq > ? ORDER BY seq LIMIT ?";
        let block = block.to_owned();
        let events = self.database.with(move |db| {
            let recorded = |row: &Row<'_>| {
                let Json(event) = row.get(2)?;
                Ok(Recorded { block_id: block.clone(), seq: row.get(0)?, at: row.get(1)?, event })
            };
            db.prepare_cached(SQL)?.query_map(params![block, after, limit], recorded)?.collect()
        });
        events.await
    }

    /// The number of a chat's newest event, or 0.
    pub async fn last_seq(&self, block: &str) -> Result<u64> {
        const SQL: &str = "SELECT coalesce(max(seq), 0) FROM events WHERE block = ?";
        let block = block.to_owned();
        self.database.with(move |db| db.query_one(SQL, [block], |row| row.get(0))).await
    }

    /// The conversation, with the reply that is being written.
    pub async fn transcript(&self, block: &str) -> Result<Transcript> {
        let mut transcript = Transcript::default();
        for recorded in self.events(block, 0, u32::MAX).await? {
            recorded.event.apply_to(&mut transcript);
        }
        Ok(transcript)
    }
}
