//! The events of chats: stored in order, and published as they are stored.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::chat_rows::{Page, page};
use super::database::{Database, Json};
use super::queue::{self, UserMessage};
use crate::clock::now_ms;
use crate::host::events::Broker;
use crate::host::events::Event;
use crate::host::events::{ChatEvent, Recorded};
use crate::{AgentEvent, Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Journal {
    pub database: Database,
    pub broker: Broker,
}

impl Journal {
    /// Adds `event` to a chat's transcript.
    pub async fn record(&self, block: &str, event: ChatEvent) -> Result<()> {
        let (block, broker) = (block.to_owned(), self.broker.clone());
        // Published while the database is held, so that subscribers get events in their order.
        self.database.with(move |db| append(db, block, event).map(|it| broker.publish(it))).await
    }

    /// Moves a message from the queue to the transcript, unless it has been withdrawn.
    pub async fn begin_turn(&self, block: &str, id: &str) -> Result<Option<UserMessage>> {
        let (block, id, broker) = (block.to_owned(), id.to_owned(), self.broker.clone());
        let begun = self.database.with(move |db| {
            let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let Some(message) = queue::take(&db, &block, id)? else { return Ok(None) };
            let (message_id, text) = (message.id.clone(), message.whole());
            let recorded = append(&db, block, ChatEvent::UserMessage { message_id, text })?;
            db.commit()?;
            broker.publish(recorded);
            Ok(Some(message))
        });
        begun.await
    }

    /// Whether a chat's last turn has no end.
    pub async fn is_mid_turn(&self, block: &str) -> Result<bool> {
        const SQL: &str = "SELECT event ->> 'type' NOT IN ('done', 'error') FROM events
            WHERE block = ? AND event ->> 'type' != 'fork_child' ORDER BY seq DESC LIMIT 1";
        let block = block.to_owned();
        let found =
            self.database.with(|db| db.query_row(SQL, [block], |row| row.get(0)).optional());
        Ok(found.await? == Some(true))
    }

    /// Ends the turn that a killed process left open. Only the holder of the lease may call this.
    pub async fn close_cut_turn(&self, block: &str) -> Result<()> {
        if !self.is_mid_turn(block).await? {
            return Ok(());
        }
        let error = Error::new(ErrorKind::Crashed, "btw was killed during this turn.");
        self.record(block, ChatEvent::Agent(AgentEvent::Error(error))).await
    }

    /// Publishes an event that is not stored.
    pub fn announce(&self, block: &str, event: ChatEvent) {
        let unstored = Recorded { block_id: block.into(), seq: 0, at: now_ms(), event };
        self.broker.publish(Event::Chat(unstored));
    }

    /// The events that follow the one numbered `after`.
    pub async fn page(&self, block: &str, after: u64) -> Result<Page> {
        let block = block.to_owned();
        self.database.with(move |db| page(db, &block, after)).await
    }

    /// The number of a chat's newest event, or 0.
    pub async fn last_seq(&self, block: &str) -> Result<u64> {
        const SQL: &str = "SELECT coalesce(max(seq), 0) FROM events WHERE block = ?";
        let block = block.to_owned();
        self.database.with(move |db| db.query_one(SQL, [block], |row| row.get(0))).await
    }
}

fn append(db: &Connection, block_id: String, event: ChatEvent) -> rusqlite::Result<Event> {
    const SQL: &str = "INSERT INTO events
        SELECT ?1, coalesce(max(seq), 0) + 1, ?2, ?3 FROM events WHERE block = ?1 RETURNING seq";
    let at = now_ms();
    let row = params![block_id, at, Json(&event)];
    let seq = db.prepare_cached(SQL)?.query_one(row, |row| row.get(0))?;
    Ok(Event::Chat(Recorded { block_id, seq, at, event }))
}
