//! Taking questions: admission, cancellation, and the one terminal chunk.

use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::answer::Answer;
use super::spares::{self, Spares};
use super::{Host, Question};
use crate::event::{new_id, now_ms};
use crate::provider::Access;
use crate::{AgentEvent, Error, ErrorKind, Result, lock};

/// Each running question is a CLI of 125 to 225 MB.
const MAX_RUNNING: usize = 16;
const MAX_WAITING: usize = 64;

/// Answers side questions about the blocks of a [`Host`].
///
/// Use it inside a Tokio runtime, and call [`shutdown`](Self::shutdown) before that ends.
pub struct SideQuestions<H: Host> {
    shared: Arc<Shared<H>>,
}

pub(super) struct Shared<H: Host> {
    pub host: H,
    pub data: PathBuf,
    pub spares: Mutex<Spares<H>>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    running: Semaphore,
    open: Mutex<HashMap<String, CancellationToken>>,
}

impl<H: Host> SideQuestions<H> {
    /// Side questions on `host`. Policy files and what is learnt about the CLIs are kept in
    /// `data`, a folder that only this user should be able to write to.
    pub fn new(host: H, data: impl Into<PathBuf>) -> Self {
        let data = data.into();
        let shared = Shared {
            host,
            data: std::path::absolute(&data).unwrap_or(data),
            spares: Mutex::new(Spares::new()),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            running: Semaphore::new(MAX_RUNNING),
            open: Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    /// The host.
    pub fn host(&self) -> &H {
        &self.shared.host
    }

    /// Keeps up to `capacity` CLIs started and waiting, at 125 to 225 MB each. None by default.
    pub fn keep_spares(&self, capacity: usize) {
        lock(&self.shared.spares).set_capacity(capacity);
    }

    /// Starts answering, and returns the request's id at once.
    ///
    /// The answer goes to [`Host::publish`]. Whatever happens, a refusal included, exactly one
    /// of its chunks has `done` set.
    pub fn ask(&self, question: Question) -> String {
        let request = new_id();
        self.ask_as(&request, question);
        request
    }

    pub(crate) fn ask_as(&self, request: &str, question: Question) {
        let (shared, request) = (Arc::clone(&self.shared), request.to_owned());
        let cancelled = shared.stopping.child_token();
        let admitted = shared.admit(&request, &cancelled);
        self.shared.tasks.spawn(async move {
            let asked_ms = now_ms();
            let mut answer = Answer::new(&shared, &request, &question);
            let timeout = question.timeout.unwrap_or(Question::DEFAULT_TIMEOUT);
            let work = async {
                admitted.and(question.check())?;
                let _running = shared.running.acquire().await;
                AssertUnwindSafe(answer.run())
                    .catch_unwind()
                    .await
                    .map_err(|_| Error::internal("a panic"))?
            };
            let outcome =
                match cancelled.run_until_cancelled(tokio::time::timeout(timeout, work)).await {
                    Some(Ok(outcome)) => outcome,
                    Some(Err(_)) => Err(Question::timed_out(timeout)),
                    None => Err(Error::cancelled()),
                };
            lock(&shared.open).remove(&request);
            let last = outcome.map_or_else(AgentEvent::Error, |text| {
                AgentEvent::done(&question.text, asked_ms, text)
            });
            answer.finish(last).await;
        });
    }

    /// Ends an answer with a `cancelled` error. Returns false if it had ended already.
    pub fn cancel(&self, request: &str) -> bool {
        lock(&self.shared.open).get(request).map(CancellationToken::cancel).is_some()
    }

    pub(crate) fn is_running(&self, request: &str) -> bool {
        lock(&self.shared.open).contains_key(request)
    }

    /// Starts a spare for a question like this one, whose text does not matter. It calls no
    /// model, and does nothing unless [`keep_spares`](Self::keep_spares) allows it.
    pub async fn warm(&self, question: &Question) -> Result<()> {
        let source = self.shared.source_of(question).await?;
        spares::stock(&self.shared, source.spec(question.model.clone(), Access::None)?);
        Ok(())
    }

    /// Cancels every answer, and waits until every throwaway block has been deleted.
    pub async fn shutdown(&self) {
        self.shared.stopping.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }
}

impl<H: Host> Shared<H> {
    pub async fn source_of(&self, question: &Question) -> Result<super::Source> {
        match &question.source {
            Some(source) => Ok(source.clone()),
            None => self.host.source(&question.block).await,
        }
    }

    fn admit(&self, request: &str, cancelled: &CancellationToken) -> Result<()> {
        let mut open = lock(&self.open);
        if open.len() >= MAX_RUNNING + MAX_WAITING {
            let message =
                format!("btw is busy with {} questions. Ask again in a moment.", open.len());
            return Err(Error::new(ErrorKind::Busy, message));
        }
        open.insert(request.into(), cancelled.clone());
        Ok(())
    }
}

impl<H: Host> Drop for SideQuestions<H> {
    fn drop(&mut self) {
        self.shared.stopping.cancel();
    }
}

impl<H: Host> fmt::Debug for SideQuestions<H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SideQuestions")
            .field("data", &self.shared.data)
            .finish_non_exhaustive()
    }
}
