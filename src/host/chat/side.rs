//! Opening a read-only side session.

use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::controller::{Controller, Purpose};
use super::link::Link;
use super::{ChatEvent, Feed, Prompt};
use crate::agent::{Access, Resume, Spec};
use crate::context::{self, Exchange, Selection};
use crate::error::blocking;
use crate::event::new_id;
use crate::host::Bundled;
use crate::host::store::{Kind, State};
use crate::side::session::{CONTEXT_BUDGET, Policy, ReadOnly, read_only_mode};
use crate::side::spec::throwaway_meta;
use crate::side::{self, Context};
use crate::{Error, ErrorKind, Question, Result, Role, Started, Transcript, lock, transcript};

/// Each is a CLI that stays running.
const MAX_OPEN: usize = 16;

/// All that a side session needs to start its agent, the first time or again. It stays in
/// memory, where no client can change it.
pub(super) struct Briefing {
    pub spec: Spec,
    pub policy: Policy,
    /// For an agent that is not a fork.
    conversation: Selection,
    earlier: Vec<Exchange>,
}

impl Briefing {
    /// What goes before the question for a newly started agent. `own` is the side thread so far.
    pub fn context(&self, is_fresh: bool, own: &Transcript) -> String {
        let mut earlier = self.earlier.clone();
        for entry in &own.entries {
            match (entry.role, earlier.last_mut()) {
                (Role::User, _) => {
                    earlier.push(Exchange { question: entry.text.clone(), answer: String::new() });
                }
                (Role::Assistant, Some(exchange)) => exchange.answer.push_str(&entry.text),
                _ => {}
            }
        }
        let conversation = if is_fresh { self.conversation.text.as_str() } else { "" };
        context::prompt(&context::reference(conversation, &earlier), "")
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Opened {
    pub session_id: String,
    pub model: Option<String>,
    pub read_only: ReadOnly,
    #[serde(skip)]
    pub started: Started,
}

impl Bundled {
    /// Opens a side session beside the block of `question`, which must carry its source. Returns
    /// once the question is recorded as the first prompt.
    pub async fn open_side(
        self: &Arc<Self>,
        mut question: Question,
        stop: &CancellationToken,
    ) -> Result<Opened> {
        question.check()?;
        let config = self.config()?;
        let source = question
            .source
            .as_ref()
            .ok_or_else(|| Error::internal("a side session with no source"))?;
        let mut spec = config.spec(source, question.model.clone(), Access::ReadOnly)?;
        let (mode, read_only) = read_only_mode(&spec, config.asking_modes(&spec.family))?;
        spec.mode = Some(mode);
        spec.program()?;
        if lock(&self.chats).values().filter(|chat| chat.is_side).count() >= MAX_OPEN {
            let message = format!("{MAX_OPEN} side sessions are open already. Close one first.");
            return Err(Error::new(ErrorKind::Busy, message));
        }

        let meta = throwaway_meta(&spec).with("agentProvider", source.meta.provider());
        question.budget.get_or_insert(CONTEXT_BUDGET);
        let (conversation, chat) = self.chat_beside(&question, &spec).await?;
        if let (true, Some(session), Some(checkpoint)) =
            (spec.runner.facts().forks, chat.session, chat.checkpoint)
        {
            spec.resume = Resume::Fork { session, checkpoint };
        }
        let policy = chat.policy.unwrap_or(config.permission_policy).beside();

        let id = new_id();
        let link = Link::open(self, &id, spec, stop).await?;
        let (spec, model) = (link.spec.clone(), link.ready.model.clone());
        let forked = spec.resume != Resume::Fresh;
        let mut state = State {
            title: Some(transcript::title(&question.text)),
            policy: Some(policy),
            beside: Some(question.block.clone()),
            ..State::default()
        };
        state.report(link.ready.clone());
        let started = Started {
            provider: spec.family.clone(),
            model: model.clone(),
            sent_bytes: if forked { conversation.total_bytes } else { conversation.text.len() },
            total_bytes: conversation.total_bytes,
            ..Started::default()
        };
        if let Err(error) = self.store.insert(Kind::Side, &self.owner.name, &id, meta, state).await
        {
            Link::close(self, &id).await;
            return Err(error);
        }

        let briefing = Briefing { spec, policy, conversation, earlier: question.earlier };
        let mut feed = Feed::new(self, &id, 0);
        Controller::new(self, &id, Purpose::Side(Box::new(briefing))).start_with(link);
        self.send(&id, Prompt::new(&question.text, None)?).await?;
        feed.next().await?;
        if forked && matches!(question.context, Context::Block) {
            self.record(&question.block, ChatEvent::ForkChild { session_id: id.clone() }).await?;
        }
        Ok(Opened { session_id: id, model, read_only, started })
    }

    /// The part of the chat that matters to `question`, and what is known of the chat's state.
    async fn chat_beside(
        self: &Arc<Self>,
        question: &Question,
        spec: &Spec,
    ) -> Result<(Selection, State)> {
        // Nobody is there to ask beside a terminal session or a snapshot.
        let unattended = State { policy: Some(Policy::ApproveReads), ..State::default() };
        match question.context.clone() {
            Context::Block => Ok((
                side::select(self, question).await?,
                self.store.block(&question.block).await?.state,
            )),
            Context::Log(log) if log.provider == spec.family => {
                let selector = question.selector(CONTEXT_BUDGET);
                let (selection, reading) = blocking(move || log.read(selector)).await?;
                Ok((
                    selection,
                    State {
                        session: reading.session,
                        checkpoint: reading.checkpoint,
                        ..unattended
                    },
                ))
            }
            _ => Ok((side::select(self, question).await?, unattended)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::host::home::Home;
    use crate::{AgentEvent, Meta, Source};

    #[tokio::test]
    async fn a_forgotten_side_session_expires() {
        let folder = tempfile::tempdir().unwrap();
        let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/acp-agent.mjs");
        let config =
            format!("harnesses.fake.argv = ['node', '{agent}']\nwebAskingModes.fake = ['careful']");
        std::fs::write(folder.path().join("config.toml"), config).unwrap();
        let env = crate::Env::from([("PATH".into(), std::env::var("PATH").unwrap())]);
        let host = Arc::new(Bundled::open(Home::at(folder.path()).unwrap(), env.clone()).unwrap());
        let source = Source::new(Meta::default().with("agentProvider", "fake")).with_env(env);
        let question = Question::new("chat", "why?").context("").source(source);
        let id = host.open_side(question, &host.stopping).await.unwrap().session_id;
        let mut feed = Feed::new(&host, &id, 0);
        while !matches!(feed.next().await.unwrap().event, ChatEvent::Agent(AgentEvent::Done { .. }))
        {
        }

        tokio::time::pause();
        tokio::time::sleep(Duration::from_mins(29)).await;
        assert!(host.store.block(&id).await.is_ok());
        assert_eq!(feed.next().await.unwrap().event, ChatEvent::Closed);
        assert_eq!(host.store.block(&id).await.unwrap_err().kind, ErrorKind::UnknownBlock);
    }
}
