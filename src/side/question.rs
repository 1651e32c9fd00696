//! A side question, and the limits on it.

use std::sync::Arc;
use std::time::Duration;

use super::host::{Host, Source};
use super::spec::ModelWishes;
use crate::context::{self, Exchange, Selection, Selector};
use crate::provider::terminal::TerminalSession;
use crate::{Effort, Error, ErrorKind, Result, Transcript};

/// A question about a block.
#[derive(Debug, Clone)]
pub struct Question {
    pub(crate) block: String,
    pub(crate) text: String,
    pub(crate) context: Context,
    pub(crate) earlier: Vec<Exchange>,
    pub(crate) model: ModelWishes,
    pub(crate) budget: Option<usize>,
    pub(crate) timeout: Option<Duration>,
    /// Stands in for the host's own record of `block`, which a terminal session lacks.
    pub(crate) source: Option<Source>,
}

/// Where the conversation comes from.
#[derive(Debug, Clone)]
pub(crate) enum Context {
    /// The host has it.
    Block,
    Given(Arc<Transcript>),
    Log(TerminalSession),
}

impl Question {
    /// The longest question.
    pub const MAX_BYTES: usize = 1 << 20;
    /// The largest context that can be given with a question.
    pub const MAX_CONTEXT_BYTES: usize = 16 << 20;

    pub(crate) const DEFAULT_BUDGET: usize = 64 << 10;

    /// Asks `text` about `block`, with the block's own transcript as context.
    pub fn new(block: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            block: block.into(),
            text: text.into(),
            context: Context::Block,
            earlier: Vec::new(),
            model: ModelWishes::default(),
            budget: None,
            timeout: None,
            source: None,
        }
    }

    /// Uses `context`, a transcript or a plain-text snapshot, in place of the block's own.
    #[must_use]
    pub fn context(self, context: impl Into<Transcript>) -> Self {
        Self { context: Context::Given(Arc::new(context.into())), ..self }
    }

    /// Asks about `source`, which the host need not know. The block's id then only addresses the
    /// answer, so give the [`context`](Self::context) too.
    #[must_use]
    pub fn source(self, source: Source) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Carries an earlier side question and its answer along. Add them oldest first.
    #[must_use]
    pub fn after(mut self, question: impl Into<String>, answer: impl Into<String>) -> Self {
        self.earlier.push(Exchange { question: question.into(), answer: answer.into() });
        self
    }

    /// Asks this model. If it is refused the question fails, and no other model answers.
    #[must_use]
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.model.asked = Some(model.into());
        self
    }

    /// Has the model think this hard. The default is [`Effort::Low`], on the standard tier.
    #[must_use]
    pub fn effort(mut self, effort: Effort) -> Self {
        self.model.effort = Some(effort);
        self
    }

    /// Caps the conversation's part of the prompt. The default is 64 KiB.
    #[must_use]
    pub fn budget(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Caps the time until the answer is complete. By default it may take as long as it
    /// keeps coming, and ends after 120 seconds in which nothing does.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(Error::new(
                ErrorKind::BadRequest,
                "the question is blank. Say what you want to know.",
            ));
        }
        if self.text.len() > Self::MAX_BYTES {
            let message = "the question is over the limit of 1 MiB. Pass long text as context.";
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        match &self.context {
            Context::Given(given) => {
                Self::check_context(given.entries.iter().map(|it| it.text.len()).sum())
            }
            _ => Ok(()),
        }
    }

    /// The text that it holds in memory.
    pub(super) fn bytes(&self) -> usize {
        let given = match &self.context {
            Context::Given(given) => given.entries.iter().map(|it| it.text.len()).sum(),
            _ => 0,
        };
        let earlier = self.earlier.iter().map(|it| it.question.len() + it.answer.len());
        self.text.len() + given + earlier.sum::<usize>()
    }

    pub(crate) fn check_context(bytes: usize) -> Result<()> {
        if bytes > Self::MAX_CONTEXT_BYTES {
            let message = "the context is over the limit of 16 MiB. Pass a part of it, or its log with --session.";
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }

    /// The source that the question carries, or else its block on `host`.
    pub(super) async fn source_on(&self, host: &impl Host) -> Result<Source> {
        match &self.source {
            Some(source) => Ok(source.clone()),
            None => host.source(&self.block).await,
        }
    }

    pub(crate) fn selector(&self, default_budget: usize) -> Selector {
        let budget = self.budget.unwrap_or(default_budget).min(Self::MAX_CONTEXT_BYTES);
        Selector::new(&context::query(&self.text, &self.earlier), budget)
    }

    pub(crate) fn prompt(&self, selection: &Selection) -> String {
        context::prompt(&context::reference(&selection.text, &self.earlier), &self.text)
    }
}

impl Context {
    /// Chooses from a conversation that is at hand. May block.
    pub fn select(&self, selector: Selector) -> Result<Selection> {
        match self {
            Self::Block => Ok(Selection::default()),
            Self::Given(transcript) => Ok(selector.select(transcript)),
            Self::Log(session) => Ok(session.read(selector)?.0),
        }
    }
}
