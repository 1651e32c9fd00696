//! One question's way from its source block to the last word of the answer.

use std::sync::Arc;
use std::time::Duration;

use super::service::Shared;
use super::spares::{self, Key};
use super::throwaway::Throwaway;
use super::{Context, Host, Question};
use crate::agent::driver::{Failure, Remedy, Signal};
use crate::agent::{Access, Spec};
use crate::agent::{amend, tool_call_error};
use crate::context::Selection;
use crate::error::blocking;
use crate::{AgentEvent, AnswerChunk, Error, ErrorKind, Result, Started};

/// The pauses before asking again, when the API is busy and the CLI has given up.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(5)];

const CONTAINER_NOTE: &str = "This pane runs in a container. The host's CLI answered.";

pub(super) struct Answer<'a, H: Host> {
    shared: &'a Arc<Shared<H>>,
    request: &'a str,
    question: &'a Question,
    /// Held until the terminal chunk is out, so that cleaning up never delays it.
    throwaway: Option<Throwaway<H>>,
    /// The spec to keep a spare for afterwards.
    spec: Option<Spec>,
    text: String,
}

impl<'a, H: Host> Answer<'a, H> {
    pub fn new(shared: &'a Arc<Shared<H>>, request: &'a str, question: &'a Question) -> Self {
        Self { shared, request, question, throwaway: None, spec: None, text: String::new() }
    }

    /// Publishes all but the terminal chunk, and returns the whole answer.
    pub async fn run(&mut self) -> Result<String> {
        let source = self.shared.source_of(self.question).await?;
        let mut spec = source.spec(self.question.model.clone(), Access::None)?;
        let key = Key::of(&spec, &self.shared.data)?;
        self.spec = Some(spec.clone());

        let shared = self.shared;
        let cli = async {
            let spare = spares::take(shared, &key).await;
            let warm = spare.is_some();
            let mut throwaway = match spare {
                Some(spare) => spare,
                None => Throwaway::start(shared, &spec).await?,
            };
            Ok((throwaway.agent.ready().await.err(), throwaway, warm))
        };
        let (selection, (mut unready, throwaway, warm)) =
            tokio::try_join!(select(&shared.host, self.question), cli)?;
        self.throwaway = Some(throwaway);
        let prompt = self.question.prompt(&selection);
        let mut started = Started {
            provider: spec.family.clone(),
            model: None,
            warm,
            sent_bytes: selection.text.len(),
            total_bytes: selection.total_bytes,
            note: source.meta.in_container().then(|| CONTAINER_NOTE.into()),
        };

        let mut pauses = PAUSES.into_iter();
        loop {
            let failure = match unready.take() {
                Some(failure) => failure,
                None => match self.turn(&prompt, started.clone()).await {
                    Ok(()) => return Ok(std::mem::take(&mut self.text)),
                    Err(failure) => failure,
                },
            };
            self.throwaway = None;
            let dead_spare =
                started.warm && failure.error.kind == ErrorKind::Crashed && self.text.is_empty();
            started.warm = false;
            if failure.remedy == Some(Remedy::Wait)
                && let Some(pause) = pauses.next()
            {
                self.emit(AgentEvent::Status {
                    message: "retrying: HTTP 429, too many requests".into(),
                })
                .await;
                tokio::time::sleep(pause).await;
            } else if !dead_spare && !amend(&mut spec, &failure) {
                return Err(failure.error);
            } else if failure.error.kind == ErrorKind::ModelRefused {
                let message = "the model was refused, so the CLI's default answers".into();
                self.emit(AgentEvent::Status { message }).await;
            }
            self.throwaway = Some(Throwaway::start(self.shared, &spec).await?);
        }
    }

    /// Publishes the terminal chunk. Only then is the block deleted and the spare replaced.
    pub async fn finish(mut self, last: AgentEvent) {
        let will_fail_again = matches!(&last, AgentEvent::Error(error)
            if matches!(error.kind, ErrorKind::Auth | ErrorKind::CliUnsupported | ErrorKind::ModelRefused));
        self.emit(last).await;
        self.throwaway = None;
        if let Some(spec) = self.spec.filter(|_| !will_fail_again) {
            spares::stock(self.shared, spec);
        }
    }

    async fn turn(&mut self, prompt: &str, started: Started) -> Result<(), Failure> {
        let agent = self.agent()?;
        let model = agent.ready().await?.model;
        agent.prompt("", prompt);
        self.emit(AgentEvent::Started(Started { model, ..started })).await;
        loop {
            match self.agent()?.next().await {
                Signal::Event(AgentEvent::ToolUse { .. }) | Signal::Permission { .. } => {
                    return Err(tool_call_error().into());
                }
                Signal::Event(AgentEvent::Reasoning { .. } | AgentEvent::ToolResult { .. })
                | Signal::Ready(_)
                | Signal::Session(_)
                | Signal::Retrying(_) => {}
                Signal::Event(event) => self.emit(event).await,
                Signal::Finished { .. } if self.text.trim().is_empty() => {
                    return Err(Question::empty_answer().into());
                }
                Signal::Finished { .. } => return Ok(()),
                Signal::Failed(failure) => return Err(failure),
            }
        }
    }

    fn agent(&mut self) -> Result<&mut crate::agent::Agent> {
        let throwaway =
            self.throwaway.as_mut().ok_or_else(|| Error::internal("a turn with no block"))?;
        Ok(&mut throwaway.agent)
    }

    async fn emit(&mut self, event: AgentEvent) {
        event.apply_to(&mut self.text);
        self.shared.host.publish(AnswerChunk::new(&self.question.block, self.request, event)).await;
    }
}

/// The part of the conversation that goes with `question`.
pub(crate) async fn select(host: &impl Host, question: &Question) -> Result<Selection> {
    let mut question = question.clone();
    if let Context::Block = question.context {
        let transcript = host.transcript(&question.block).await?;
        question = question.context(transcript);
    }
    blocking(move || question.context.select(question.selector(Question::DEFAULT_BUDGET))).await
}
