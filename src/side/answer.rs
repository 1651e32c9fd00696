//! One question's way from its source block to the last word of the answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::briefing::Briefing;
use super::clock::Clock;
use super::host::Host;
use super::layouts::Layouts;
use super::question::Question;
use super::spares::{Key, Spares};
use super::throwaway::{Throwaway, Throwaways};
use crate::agent::driver::{Failure, Signal};
use crate::agent::{Access, Agent, Resume, Spec, Stage, is_tool_markup, run_turn, tool_call_error};
use crate::context::{Digest, Prompt, cited};
use crate::error::blocking;
use crate::{AgentEvent, AnswerChunk, Error, ErrorKind, Reason, Result, Started};

const CONTAINER_NOTE: &str = "This pane runs in a container. The host's CLI answered.";
/// If even this little of the conversation is too long, something else is.
const MIN_BUDGET: usize = 1024;
/// How often a long thought is announced again, so that the asker can tell it from a hang.
const REMINDER: Duration = Duration::from_secs(30);

pub(super) struct Answering<'a, H: Host> {
    throwaways: &'a Arc<Throwaways<H>>,
    spares: &'a Spares<H>,
    layouts: &'a Layouts,
    request: &'a str,
    question: &'a Question,
    clock: &'a Clock,
    /// Given if the question may read files.
    briefing: Option<Briefing>,
    /// Held until the terminal chunk is out, so that cleaning up never delays it.
    throwaway: Option<Throwaway<H>>,
    /// How the first CLI's handshake failed, while the conversation was being read.
    unready: Option<Failure>,
    /// The spec to keep a spare for afterwards.
    restock: Option<Spec>,
    prompt: Prompt,
    started: Started,
    has_text: bool,
    /// A tool has been called since the last text.
    needs_break: bool,
    /// The latest event, if it says why no text is coming.
    stall: Option<AgentEvent>,
    shown_at: Instant,
}

impl<'a, H: Host> Answering<'a, H> {
    pub fn new(
        throwaways: &'a Arc<Throwaways<H>>,
        spares: &'a Spares<H>,
        layouts: &'a Layouts,
        request: &'a str,
        question: &'a Question,
        briefing: Option<Briefing>,
        clock: &'a Clock,
    ) -> Self {
        Self {
            throwaways,
            spares,
            layouts,
            request,
            question,
            clock,
            briefing,
            throwaway: None,
            unready: None,
            restock: None,
            prompt: Prompt::default(),
            started: Started::default(),
            has_text: false,
            needs_break: false,
            stall: None,
            shown_at: Instant::now(),
        }
    }

    /// Publishes all but the terminal chunk, and returns the whole answer. Dropping it cancels.
    pub async fn run(&mut self) -> Result<String> {
        let mut spec = match &self.briefing {
            Some(briefing) => briefing.spec.clone(),
            None => self.prepare().await?,
        };
        let answer = loop {
            match run_turn(self, &mut spec, &CancellationToken::new()).await {
                Err(error)
                    if error.reason == Some(Reason::ContextWindow)
                        && self.started.sent_bytes > MIN_BUDGET =>
                {
                    self.send_less(&mut spec).await?;
                }
                outcome => break outcome?,
            }
        };
        if self.briefing.is_none() && is_tool_markup(&answer) {
            return Err(tool_call_error());
        }
        if answer.trim().is_empty() {
            let message = "the model's answer was empty. Ask again, or try another model.";
            return Err(Error::new(ErrorKind::EmptyAnswer, message));
        }
        Ok(answer)
    }

    /// Time that ran out while the API kept failing is the API's fault.
    pub fn explain(&self, error: Error) -> Error {
        match &self.stall {
            Some(AgentEvent::Status { message }) if error.kind == ErrorKind::Timeout => {
                let Some(cause) = message.strip_prefix("retrying: ") else { return error };
                let message = format!("the model API kept failing ({cause}). Try again later.");
                Error::new(ErrorKind::Api, message)
            }
            _ => error,
        }
    }

    /// Publishes the terminal chunk. Only then is the block deleted and the spare replaced.
    pub async fn finish(mut self, mut last: AgentEvent) {
        if let AgentEvent::Done { response, cited: sources, .. } = &mut last {
            *sources = cited(response, &self.prompt.entries);
        }
        let will_fail_again = matches!(&last, AgentEvent::Error(error)
            if matches!(error.kind, ErrorKind::Auth | ErrorKind::CliUnsupported | ErrorKind::ModelRefused));
        // Made ready first, so that a question that follows at once finds the spare.
        let order = match self.restock.take().filter(|_| !will_fail_again) {
            Some(spec) => self.spares.order(spec).await,
            None => None,
        };
        self.publish(last).await;
        self.throwaway = None;
        if let Some(order) = order {
            self.spares.stock(order);
        }
    }

    /// Chooses from the conversation while a sealed CLI starts.
    async fn prepare(&mut self) -> Result<Spec> {
        let (throwaways, spares) = (self.throwaways, self.spares);
        let source = self.question.source_on(&throwaways.host).await?;
        let spec = source.spec(self.question.model.clone(), Access::None)?;
        let key = Key::of(&spec, &throwaways.data).await?;
        self.restock = Some(spec.clone());
        let cli = async {
            let spare = spares.take(&key).await;
            let warm = spare.is_some();
            let mut throwaway = match spare {
                Some(spare) => spare,
                None => throwaways.start(&spec).await?,
            };
            Ok((throwaway.agent.ready().await.err(), throwaway, warm))
        };
        let mut question = self.question.clone();
        question.previous = question.previous.or_else(|| self.layouts.before(self.question));
        let (prompt, (unready, throwaway, warm)) =
            tokio::try_join!(question.prompt_on(&throwaways.host), cli)?;
        (self.throwaway, self.unready) = (Some(throwaway), unready);
        self.adopt(prompt);
        self.started.warm = warm;
        if source.meta.in_container() {
            self.started.remark(CONTAINER_NOTE);
        }
        Ok(spec)
    }

    fn adopt(&mut self, mut prompt: Prompt) {
        let layout = Arc::new(std::mem::take(&mut prompt.layout));
        self.layouts.keep(self.question, Arc::clone(&layout));
        let sending = Started::of(&prompt);
        (self.started, self.prompt) = (Started { layout: Some(layout), ..sending }, prompt);
    }

    /// Chooses again from the conversation, for a model that could not take so much.
    async fn send_less(&mut self, spec: &mut Spec) -> Result<()> {
        let budget = self.question.budget.unwrap_or(Question::DEFAULT_BUDGET);
        let budget = (self.started.sent_bytes.min(budget) / 3).max(MIN_BUDGET);
        let (host, question) = (&self.throwaways.host, self.question.clone().budget(budget));
        if let Some(briefing) = &mut self.briefing {
            let record = question.record_on(host).await?;
            let digest = blocking(move || Digest::of(&*record, &question.asking().query(), budget));
            (briefing.conversation, spec.resume) = (digest.await?.select(0, budget), Resume::Fresh);
        } else {
            self.adopt(question.prompt_on(host).await?);
        }
        let message = format!(
            "the prompt was too long for the model, so btw sends less: a budget of {budget} bytes"
        );
        self.show(AgentEvent::Status { message }).await
    }

    fn agent(&mut self) -> Result<&mut Agent> {
        let throwaway =
            self.throwaway.as_mut().ok_or_else(|| Error::internal("a turn with no block"))?;
        Ok(&mut throwaway.agent)
    }

    async fn publish(&mut self, event: AgentEvent) {
        let chunk = AnswerChunk::new(&self.question.block, self.request, event);
        self.throwaways.host.publish(chunk).await;
    }
}

impl<H: Host> Stage for Answering<'_, H> {
    async fn connect(&mut self, spec: &Spec) -> Result<(), Failure> {
        if let Some(failure) = self.unready.take() {
            return Err(failure);
        }
        if self.throwaway.is_none() {
            self.throwaway = Some(self.throwaways.start(spec).await?);
        }
        if let Some(briefing) = &self.briefing {
            self.started = briefing.extent(spec);
        }
        self.started.provider.clone_from(&spec.family);
        self.started.model = self.agent()?.ready().await?.model;
        Ok(())
    }

    async fn prompt(&mut self, spec: &Spec) -> Result<()> {
        let agent = self.throwaway.as_mut().map(|throwaway| &mut throwaway.agent);
        let agent = agent.ok_or_else(|| Error::internal("a turn with no block"))?;
        match &self.briefing {
            Some(briefing) => {
                self.prompt.entries.clone_from(&briefing.selection(spec).entries);
                agent.prompt(&briefing.context(spec, &[]), &self.question.text);
            }
            None => agent.prompt_in_blocks(&self.prompt.blocks),
        }
        self.publish(AgentEvent::Started(self.started.clone())).await;
        Ok(())
    }

    async fn next(&mut self) -> Result<Signal> {
        let signal = self.agent()?.next().await;
        match (&signal, self.briefing.as_ref().map(|briefing| briefing.policy)) {
            (Signal::Event(AgentEvent::ToolUse { .. }) | Signal::Permission { .. }, None) => {
                return Err(tool_call_error());
            }
            (Signal::Permission { request, reply_to }, Some(policy)) => {
                // The asker has no way to answer, so what the policy leaves open is refused.
                let allowed = policy.decide(&request.kind, true) == Some(true);
                self.agent()?.permit(reply_to, allowed);
            }
            _ => {}
        }
        Ok(signal)
    }

    async fn show(&mut self, mut event: AgentEvent) -> Result<()> {
        if !matches!(event, AgentEvent::Status { .. }) {
            self.clock.progress();
        }
        if let AgentEvent::Reasoning { .. } = event {
            event = AgentEvent::Thinking {};
        }
        let stalls = matches!(event, AgentEvent::Thinking {} | AgentEvent::Status { .. });
        let before = std::mem::replace(&mut self.stall, stalls.then(|| event.clone()));
        match &mut event {
            AgentEvent::Thinking {}
                if before == self.stall && self.shown_at.elapsed() < REMINDER =>
            {
                return Ok(());
            }
            AgentEvent::ToolResult { .. } if self.briefing.is_none() => return Ok(()),
            AgentEvent::ToolUse { .. } => self.needs_break = self.has_text,
            AgentEvent::AssistantText { delta } => {
                self.has_text = true;
                if std::mem::take(&mut self.needs_break) {
                    delta.insert_str(0, "\n\n");
                }
            }
            _ => {}
        }
        self.shown_at = Instant::now();
        self.publish(event).await;
        Ok(())
    }

    async fn dismiss(&mut self, _: &Failure) {
        (self.throwaway, self.started.warm) = (None, false);
    }

    fn is_spare(&self) -> bool {
        self.started.warm
    }
}
