//! Side questions on the bundled host.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::Bundled;
use super::broker::Subscriber;
use super::chat::Prompt;
use super::config::Config;
use super::home::Home;
use super::request::{About, Request};
use super::store::history::Asked;
use super::topic::{Event, Interest};
use crate::agent::Access;
use crate::error::blocking;
use crate::event::{answer_scope, new_id, now_ms};
use crate::meta::{Env, ambient_env};
use crate::{AgentEvent, AnswerChunk, Error, Host, Question, Result, SideQuestions, lock};

/// btw's own host, with its config and its data folder. Clones share it.
///
/// Use it inside a Tokio runtime, and call [`shutdown`](Self::shutdown) before that ends.
#[derive(Clone)]
pub struct Btw(Arc<Inner>);

struct Inner {
    questions: SideQuestions<Arc<Bundled>>,
    keeps_spares: AtomicBool,
    /// Cancels the questions that side sessions are answering, by request.
    reading: Mutex<HashMap<String, CancellationToken>>,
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
        let host = Arc::new(blocking(move || Bundled::open(home, env)).await?);
        let questions = SideQuestions::new(host, data);
        Ok(Self(Arc::new(Inner {
            questions,
            keeps_spares: false.into(),
            reading: Mutex::default(),
        })))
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
            let config = self.config()?;
            let source = match question.source.clone() {
                Some(given) => config.source(given.meta, given.env, Access::None),
                None => self.host().source(&block).await?,
            };
            Ok(config.apply(question.source(source), false))
        };
        match complete.await {
            Ok(question) => self.0.questions.ask_as(&request, question),
            Err(error) => self.refuse(&block, &request, error).await,
        }
        answer
    }

    /// Cancels every answer and turn, and waits until no process or file of theirs is left.
    pub async fn shutdown(&self) {
        let host = self.host();
        host.stopping.cancel();
        host.tasks.close();
        tokio::join!(self.0.questions.shutdown(), host.tasks.wait());
        // Tasks may still hold the host when the process ends, so it is not left to `Drop`.
        let _ = std::fs::remove_dir_all(host.run_folder());
    }

    pub(crate) fn host(&self) -> &Arc<Bundled> {
        self.0.questions.host()
    }

    /// Like [`submit`](Self::submit), for a caller in this process.
    pub(crate) async fn answer(&self, request: Request) -> Answer {
        let id = new_id();
        let answer = self.listen(&request.about.block(), &id);
        self.submit(&id, request).await;
        answer
    }

    /// Starts answering on the scope of `id`. A refusal goes there too.
    pub(crate) async fn submit(&self, id: &str, request: Request) {
        let block = request.about.block();
        if let Err(error) = self.start(id, request).await {
            self.refuse(&block, id, error).await;
        }
    }

    pub(crate) fn cancel(&self, request: &str) -> bool {
        let reading = lock(&self.0.reading).get(request).map(CancellationToken::cancel);
        reading.is_some() || self.0.questions.cancel(request)
    }

    pub(crate) fn is_running(&self, request: &str) -> bool {
        self.0.questions.is_running(request)
    }

    /// Starts a spare for a request like this one. A failure is left for the request to report.
    pub(crate) async fn warm(&self, request: Request) {
        let warm = async {
            self.0.questions.warm(&self.host().resolve(request, &self.config()?).await?).await
        };
        if let Err(error) = warm.await {
            tracing::debug!(%error, "no spare");
        }
    }

    /// Queues a message for a chat. A pane that is in use gets a spare.
    pub(crate) async fn send(&self, block: &str, prompt: Prompt) -> Result<()> {
        self.host().send(block, prompt).await?;
        if self.host().store.block(block).await?.state.beside.is_none() {
            self.warm(Request::new(About::Block { id: block.into(), snapshot: None }, "")).await;
        }
        Ok(())
    }

    async fn start(&self, id: &str, request: Request) -> Result<()> {
        let (host, config) = (self.host(), self.config()?);
        let (read, conversation) = (request.read, request.about.conversation());
        let keep = request.keep_in_history && config.history;
        let question = host.resolve(request, &config).await?;
        question.check()?;
        if keep {
            host.store.expire_history(config.history_days).await?;
            let asked = Asked {
                conversation,
                asked_ms: now_ms(),
                question: question.text.clone(),
                ..Asked::default()
            };
            lock(&host.remembering).insert(id.into(), asked);
        }
        if !read {
            self.0.questions.ask_as(id, question);
            return Ok(());
        }
        let (btw, id, cancel) = (self.clone(), id.to_owned(), host.stopping.child_token());
        lock(&self.0.reading).insert(id.clone(), cancel.clone());
        host.tasks.spawn(async move {
            btw.host().answer_by_reading(&id, question, &cancel).await;
            lock(&btw.0.reading).remove(&id);
        });
        Ok(())
    }

    fn config(&self) -> Result<Config> {
        let config = self.host().config()?;
        if self.0.keeps_spares.load(Ordering::Relaxed) {
            self.0.questions.keep_spares(config.spares.into());
        }
        Ok(config)
    }

    fn listen(&self, block: &str, request: &str) -> Answer {
        // The limit on a turn's output bounds this inbox.
        let subscriber = self.host().broker.subscriber(usize::MAX);
        subscriber
            .subscribe(AnswerChunk::EVENT, Interest::Scopes(vec![answer_scope(block, request)]));
        Answer { btw: self.clone(), request: request.into(), subscriber: Some(subscriber) }
    }

    async fn refuse(&self, block: &str, request: &str, error: Error) {
        self.host().publish(AnswerChunk::new(block, request, AgentEvent::Error(error))).await;
    }
}

impl fmt::Debug for Btw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Btw").field("data", &self.host().home.data).finish_non_exhaustive()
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
        self.btw.cancel(&self.request);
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
