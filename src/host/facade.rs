//! Side questions on the bundled host.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::broker::Subscriber;
use super::bundled::Bundled;
use super::config::Config;
use super::home::Home;
use super::setup::Setup;
use super::topic::{Event, Interest};
use crate::agent::Access;
use crate::error::blocking;
use crate::event::{answer_scope, new_id};
use crate::meta::{Env, ambient_env};
use crate::{AgentEvent, AnswerChunk, Error, Host, Question, Result, SideQuestions};

/// btw's own host, with its config and its data folder. Clones share it.
///
/// Use it inside a Tokio runtime, and call [`shutdown`](Self::shutdown) before that ends.
#[derive(Clone)]
pub struct Btw(Arc<Inner>);

struct Inner {
    questions: SideQuestions<Arc<Bundled>>,
    keeps_spares: AtomicBool,
}

impl Btw {
    /// Opens the data and config that the `btw` command uses.
    pub async fn open() -> Result<Self> {
        Self::open_with(Home::find()?, ambient_env()).await
    }

    /// Keeps data and `config.toml` in `folder`, which is created if it is missing.
    pub async fn open_in(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(Home::at(folder.as_ref())?, ambient_env()).await
    }

    pub(crate) async fn open_with(home: Home, env: Env) -> Result<Self> {
        let data = home.data.clone();
        let host = Arc::new(blocking(move || Bundled::open(Setup { home, env })).await?);
        let questions = SideQuestions::new(host, data);
        Ok(Self(Arc::new(Inner { questions, keeps_spares: false.into() })))
    }

    /// From now on, has a CLI wait after each question so that the next like it starts at once.
    /// `spares` in `config.toml` caps their number.
    pub fn keep_spares(&self) {
        self.0.keeps_spares.store(true, Ordering::Relaxed);
    }

    /// Starts answering. Config supplies what the question leaves open. Nothing is stored.
    pub async fn ask(&self, question: Question) -> Answer {
        let (request, block) = (new_id(), question.block.clone());
        let answer = self.listen(&block, &request);
        let complete = async {
            let config = self.config().await?;
            let source = match question.source.clone() {
                Some(given) => config.source(given.meta, given.env, Access::None),
                None => self.host().source(&block).await?,
            };
            Ok(config.apply(question.source(source), false))
        };
        match complete.await {
            Ok(question) => self.0.questions.ask_as(&request, question, None),
            Err(error) => self.refuse(&block, &request, error).await,
        }
        answer
    }

    /// Cancels every answer and turn, and waits until no process or file of theirs is left.
    pub async fn shutdown(&self) {
        self.0.questions.shutdown().await;
        // Tasks may still hold the host when the process ends, so it is not left to `Drop`.
        let _ = std::fs::remove_dir_all(self.host().workplaces.run_folder());
    }

    pub(super) fn questions(&self) -> &SideQuestions<Arc<Bundled>> {
        &self.0.questions
    }

    pub(super) fn host(&self) -> &Arc<Bundled> {
        self.0.questions.host()
    }

    /// The config as it is now, with its limit on spares in force.
    pub(super) async fn config(&self) -> Result<Config> {
        let config = self.host().setup.config().await?;
        if self.0.keeps_spares.load(Ordering::Relaxed) {
            self.0.questions.keep_spares(config.spares.into());
        }
        Ok(config)
    }

    pub(super) fn listen(&self, block: &str, request: &str) -> Answer {
        // The limit on a turn's output bounds this inbox.
        let subscriber = self.host().broker.subscriber(usize::MAX);
        subscriber
            .subscribe(AnswerChunk::EVENT, Interest::Scopes(vec![answer_scope(block, request)]));
        Answer { btw: self.clone(), request: request.into(), subscriber: Some(subscriber) }
    }

    pub(super) async fn refuse(&self, block: &str, request: &str, error: Error) {
        self.host().publish(AnswerChunk::new(block, request, AgentEvent::Error(error))).await;
    }
}

impl fmt::Debug for Btw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Btw")
            .field("data", &self.host().setup.home.data)
            .finish_non_exhaustive()
    }
}

/// An answer on its way. Dropping it cancels the question.
pub struct Answer {
    btw: Btw,
    request: String,
    /// `None` once the last chunk has been taken.
    subscriber: Option<Subscriber>,
}

impl Answer {
    /// The next chunk, or `None` after the one that has `done` set. Safe to cancel.
    pub async fn next(&mut self) -> Option<AnswerChunk> {
        loop {
            if let Event::Chunk(chunk) =
                Arc::unwrap_or_clone(self.subscriber.as_ref()?.next().await)
            {
                self.subscriber.take_if(|_| chunk.done);
                return Some(chunk);
            }
        }
    }

    /// Ends the answer with a `cancelled` error, unless it has ended already.
    pub fn cancel(&self) {
        self.btw.questions().cancel(&self.request);
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Answer").field("request", &self.request).finish_non_exhaustive()
    }
}
