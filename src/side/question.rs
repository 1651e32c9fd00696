//! A side question, and the limits on it.

use std::sync::Arc;
use std::time::Duration;

use super::host::{Host, Source};
use super::spec::ModelWishes;
use crate::context::{Asking, Attachment, Budget, Exchange, Layout, Prompt};
use crate::conversation::Record;
use crate::error::blocking;
use crate::{Effort, Error, ErrorKind, Result, Transcript};

/// A question about a block.
#[derive(Debug, Clone)]
pub struct Question {
    pub(crate) block: String,
    pub(crate) text: String,
    pub(crate) context: Context,
    pub(crate) earlier: Vec<Exchange>,
    /// Of the prompt that asked the last of `earlier`, where another process sent that.
    pub(crate) previous: Option<Arc<Layout>>,
    pub(crate) attachments: Vec<Attachment>,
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
    Given(Arc<dyn Record>),
    /// The block's own, and its own provider answers, so its session can be forked.
    #[cfg(feature = "cli")]
    Own(Arc<dyn Record>),
    #[cfg(feature = "cli")]
    Several(Vec<crate::context::Named>),
}

impl Question {
    /// The longest question.
    pub const MAX_BYTES: usize = 1 << 20;
    /// The largest context that can be given with a question.
    pub const MAX_CONTEXT_BYTES: usize = 16 << 20;
    /// The most that can be attached to a question, in all.
    pub const MAX_ATTACHED_BYTES: usize = 512 << 10;

    pub(crate) const DEFAULT_BUDGET: usize = 64 << 10;

    /// Asks `text` about `block`, with the block's own transcript as context.
    pub fn new(block: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            block: block.into(),
            text: text.into(),
            context: Context::Block,
            earlier: Vec::new(),
            previous: None,
            attachments: Vec::new(),
            model: ModelWishes::default(),
            budget: None,
            timeout: None,
            source: None,
        }
    }

    /// Uses `context`, a transcript or a plain-text snapshot, in place of the block's own.
    #[must_use]
    pub fn context(self, context: impl Into<Transcript>) -> Self {
        Self { context: Context::Given(Arc::<Transcript>::new(context.into())), ..self }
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

    /// Sends `text` beside the conversation, whole and marked as untrusted, outside the budget.
    /// `name` tells the model what it is, such as a file's name.
    #[must_use]
    pub fn attach(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.attachments.push(Attachment { name: name.into(), text: text.into() });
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

    /// Caps the conversation's part of the prompt. The default is 64 KiB, which follow-ups may
    /// pass by a quarter, so that they can repeat the earlier prompt for the provider's cache.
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
        Self::check_attached(self.attached_bytes())?;
        Self::check_context(self.context.record().map_or(0, |it| it.held_bytes()))
    }

    /// The text that it holds in memory.
    pub(super) fn bytes(&self) -> usize {
        let given = self.context.record().map_or(0, |it| it.held_bytes());
        let earlier = self.earlier.iter().map(|it| it.question.len() + it.answer.len());
        self.text.len() + given + self.attached_bytes() + earlier.sum::<usize>()
    }

    fn attached_bytes(&self) -> usize {
        // Each has a wrapper too, so that a million empty ones are not free.
        let wrappers = self.attachments.len().saturating_sub(1) * 128;
        let names = self.attachments.iter().map(|it| it.name.len().saturating_sub(256));
        self.attachments.iter().map(|it| it.text.len()).chain(names).sum::<usize>() + wrappers
    }

    pub(crate) fn check_attached(bytes: usize) -> Result<()> {
        if bytes > Self::MAX_ATTACHED_BYTES {
            let message = "the attachments are over the limit of 512 KiB. Attach the part that \
                matters, or give the text as the context, from which btw chooses.";
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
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

    pub(crate) fn asking(&self) -> Asking<'_> {
        let budget = match self.budget.map(|bytes| bytes.min(Self::MAX_CONTEXT_BYTES)) {
            Some(bytes) => Budget { bytes, ceiling: bytes },
            None => Budget { bytes: Self::DEFAULT_BUDGET, ceiling: Self::DEFAULT_BUDGET / 4 * 5 },
        };
        Asking {
            question: &self.text,
            earlier: &self.earlier,
            attachments: &self.attachments,
            budget,
        }
    }

    /// Its conversation, which `host` has unless the question brings it.
    pub(crate) async fn record_on(&self, host: &impl Host) -> Result<Arc<dyn Record>> {
        match self.context.record() {
            Some(record) => Ok(Arc::clone(record)),
            None => Ok(Arc::new(host.transcript(&self.block).await?)),
        }
    }

    pub(crate) async fn prompt_on(&self, host: &impl Host) -> Result<Prompt> {
        let question = self.clone();
        #[cfg(feature = "cli")]
        if let Context::Several(all) = self.context.clone() {
            return blocking(move || Ok(question.asking().prompt_about(&all))).await;
        }
        let record = self.record_on(host).await?;
        blocking(move || question.asking().prompt(&*record, question.previous.as_deref())).await
    }
}

impl Context {
    fn record(&self) -> Option<&Arc<dyn Record>> {
        match self {
            Self::Block => None,
            Self::Given(record) => Some(record),
            #[cfg(feature = "cli")]
            Self::Own(record) => Some(record),
            #[cfg(feature = "cli")]
            Self::Several(_) => None,
        }
    }
}
