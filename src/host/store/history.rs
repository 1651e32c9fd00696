//! Earlier side questions and their answers. They live here, never in the agent's own history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::database::{Database, Json};
use crate::context::Exchange;
use crate::event::now_ms;
use crate::host::setup::Setup;
use crate::{AgentEvent, AnswerChunk, Error, ErrorKind, Reason, Result, lock};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// More than this many exchanges would not fit in a follow-up anyway.
const MAX_CARRIED: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Asked {
    pub id: i64,
    pub conversation: String,
    pub asked_ms: u64,
    pub question: String,
    /// As much as had arrived, if there is an error.
    pub answer: String,
    pub error: Option<Error>,
}

impl Asked {
    /// What a follow-up may tell the model of this. A failure is no answer.
    pub fn exchange(&self) -> Option<Exchange> {
        let answer = match &self.error {
            None => self.answer.clone(),
            Some(error) if error.kind == ErrorKind::Cancelled && !self.answer.is_empty() => {
                format!("{} [cancelled here]", self.answer)
            }
            Some(error) if is_cut(error) && !self.answer.is_empty() => {
                format!("{} [cut off here]", self.answer)
            }
            Some(_) => return None,
        };
        Some(Exchange { question: self.question.clone(), answer })
    }
}

fn is_cut(error: &Error) -> bool {
    error.kind == ErrorKind::Timeout || error.reason == Some(Reason::OutputLimit)
}

/// Which exchanges are meant. The default is all of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Filter {
    pub id: Option<i64>,
    pub conversation: Option<String>,
    /// Text in the question or the answer, in any letter case.
    pub containing: Option<String>,
}

pub(crate) struct History {
    database: Database,
    setup: Arc<Setup>,
    /// The exchanges that are stored when their answers end, by request.
    unfinished: Mutex<HashMap<String, Asked>>,
}

impl History {
    pub(in crate::host) fn new(database: Database, setup: Arc<Setup>) -> Self {
        Self { database, setup, unfinished: Mutex::default() }
    }

    /// Keeps the answer to `request`, once it has ended.
    pub(in crate::host) async fn expect(&self, request: &str, asked: Asked) -> Result<()> {
        self.expire().await?;
        lock(&self.unfinished).insert(request.into(), asked);
        Ok(())
    }

    /// Takes in a chunk of any answer.
    pub(in crate::host) async fn overhear(&self, chunk: &AnswerChunk) -> Result<()> {
        match self.completed_by(chunk) {
            Some(asked) => self.remember(asked).await,
            None => Ok(()),
        }
    }

    fn completed_by(&self, chunk: &AnswerChunk) -> Option<Asked> {
        let mut unfinished = lock(&self.unfinished);
        let asked = unfinished.get_mut(&chunk.request_id)?;
        chunk.event.apply_to(&mut asked.answer);
        if let AgentEvent::Error(error) = &chunk.event {
            asked.error = Some(error.clone());
        }
        chunk.done.then(|| unfinished.remove(&chunk.request_id))?
    }

    async fn remember(&self, asked: Asked) -> Result<()> {
        let Asked { conversation, asked_ms, question, answer, error, .. } = asked;
        self.database
            .with(move |db| {
                let row = params![conversation, asked_ms, question, answer, error.map(Json)];
                db.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?)", row).map(drop)
            })
            .await
    }

    /// The newest `limit` matches, oldest first.
    pub async fn find(&self, filter: Filter, limit: usize) -> Result<Vec<Asked>> {
        const SQL: &str = "SELECT id, conversation, asked_ms, question, answer, error FROM history
            WHERE (?1 IS NULL OR id = ?1) AND (?2 IS NULL OR conversation = ?2) ORDER BY id DESC";
        self.expire().await?;
        self.database
            .with(move |db| {
                // SQLite folds the case of ASCII letters only.
                let wanted = filter.containing.unwrap_or_default().to_lowercase();
                let matches = |it: &Asked| {
                    [&it.question, &it.answer]
                        .iter()
                        .any(|text| text.to_lowercase().contains(&wanted))
                };
                let mut query = db.prepare(SQL)?;
                let rows = query.query_map(params![filter.id, filter.conversation], asked_from)?;
                let matching = rows.filter(|row| row.as_ref().map_or(true, matches));
                let mut found = matching.take(limit).collect::<Result<Vec<_>, _>>()?;
                found.reverse();
                Ok(found)
            })
            .await
    }

    /// What a follow-up in `conversation` carries along.
    pub async fn exchanges(&self, conversation: &str) -> Result<Vec<Exchange>> {
        let filter = Filter { conversation: Some(conversation.into()), ..Filter::default() };
        Ok(self.find(filter, MAX_CARRIED).await?.iter().filter_map(Asked::exchange).collect())
    }

    /// Deletes one exchange, or all, and says how many there were.
    pub async fn forget(&self, id: Option<i64>) -> Result<usize> {
        self.expire().await?;
        let count = self
            .database
            .with(move |db| db.execute("DELETE FROM history WHERE ?1 IS NULL OR id = ?1", [id]))
            .await?;
        self.database.scrub().await?;
        Ok(count)
    }

    async fn expire(&self) -> Result<()> {
        let days = self.setup.config().await?.history_days;
        let oldest = now_ms().saturating_sub(u64::from(days.get()) * DAY_MS);
        self.database
            .with(move |db| {
                // Looking first spares nearly every call the write lock.
                if db
                    .prepare_cached("SELECT 1 FROM history WHERE asked_ms < ?")?
                    .exists([oldest])?
                {
                    db.execute("DELETE FROM history WHERE asked_ms < ?", [oldest])?;
                }
                Ok(())
            })
            .await
    }
}

fn asked_from(row: &Row<'_>) -> rusqlite::Result<Asked> {
    Ok(Asked {
        id: row.get(0)?,
        conversation: row.get(1)?,
        asked_ms: row.get(2)?,
        question: row.get(3)?,
        answer: row.get(4)?,
        error: row.get::<_, Option<Json<Error>>>(5)?.map(|Json(error)| error),
    })
}
