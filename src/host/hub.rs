//! The bundled host as btw's own front ends use it.

use std::path::Path;
use std::sync::Arc;

use super::broker::Subscriber;
use super::chat::{Chats, Opened, Start};
use super::config::Config;
use super::facade::{Answer, Btw};
use super::fork::{Origin, Session};
use super::home::Home;
use super::inquiry::{About, Caller, Inquiry, Keep};
use super::resolve;
use super::setup::Setup;
use super::store::history::History;
use super::store::{Trust, UserMessage};
use super::thread::{Asked, Details, Reference};
use super::topic::Event;
use crate::agent::Resume;
use crate::conversation::{Conversation, Record};
use crate::error::blocking;
use crate::event::{new_id, now_ms};
use crate::meta::{Env, ambient_env};
use crate::side::Briefing;
use crate::{Question, Result, Started};

/// Side questions, with the chats and the history around them. Clones share it.
#[derive(Clone)]
pub(crate) struct Hub {
    btw: Btw,
    chats: Arc<Chats>,
}

impl Hub {
    pub async fn open() -> Result<Self> {
        Self::open_with(Home::find()?, ambient_env()).await
    }

    pub async fn open_with(home: Home, env: Env) -> Result<Self> {
        let btw = Btw::open_with(home, env).await?;
        Ok(Self { chats: Arc::new(Chats::new(Arc::clone(btw.host()))), btw })
    }

    pub fn setup(&self) -> &Setup {
        &self.btw.host().setup
    }

    pub fn chats(&self) -> &Arc<Chats> {
        &self.chats
    }

    pub fn history(&self) -> &History {
        &self.btw.host().history
    }

    pub fn trust(&self) -> Trust {
        Trust(self.btw.host().blocks.database.clone())
    }

    /// A private folder that is gone when this process is.
    pub fn run_folder(&self) -> &Path {
        self.btw.host().workplaces.run_folder()
    }

    /// A subscriber that may fall behind by `capacity` bytes before it loses events.
    pub fn subscriber(&self, capacity: usize) -> Subscriber {
        self.btw.host().broker.subscriber(capacity)
    }

    /// The newest `limit` events that are still kept, oldest first.
    pub fn recent_events(&self, name: &str, scope: &str, limit: usize) -> Vec<Arc<Event>> {
        self.btw.host().broker.history(name, scope, limit)
    }

    pub fn keep_spares(&self) {
        self.btw.keep_spares();
    }

    /// Cancels every answer and turn, and waits until no process or file of theirs is left.
    pub async fn shutdown(&self) {
        tokio::join!(self.btw.questions().shutdown(), self.chats.shutdown());
        self.btw.shutdown().await;
    }

    /// Like [`submit`](Self::submit), for a caller in this process.
    pub async fn answer(&self, inquiry: Inquiry) -> Answer {
        let id = new_id();
        let answer = self.btw.listen(&inquiry.about.block(), &id);
        self.submit(&id, inquiry).await;
        answer
    }

    /// Starts answering on the scope of `id`. A refusal goes there too.
    pub async fn submit(&self, id: &str, inquiry: Inquiry) {
        let block = inquiry.about.block();
        if let Err(error) = self.start(id, inquiry).await {
            self.btw.refuse(&block, id, error).await;
        }
    }

    pub fn cancel(&self, request: &str) -> bool {
        self.btw.questions().cancel(request)
    }

    pub fn is_running(&self, request: &str) -> bool {
        self.btw.questions().is_running(request)
    }

    /// Starts a spare for an inquiry like this one. A failure is left for that to report.
    pub async fn warm(&self, inquiry: Inquiry) {
        let warm = async { self.btw.questions().warm(&self.resolve(inquiry).await?).await };
        if let Err(error) = warm.await {
            tracing::debug!(%error, "no spare");
        }
    }

    /// The question, with its source, its context and its limits filled in.
    pub async fn resolve(&self, inquiry: Inquiry) -> Result<Question> {
        Ok(self.resolve_in_thread(inquiry, &self.btw.config().await?).await?.0)
    }

    /// What the model would be sent, and what the asker should know of that. No CLI starts.
    pub async fn prompt(&self, inquiry: Inquiry) -> Result<(String, Vec<String>)> {
        let (host, read) = (self.btw.host(), inquiry.read);
        let question = self.resolve(inquiry).await?;
        question.check()?;
        if !read {
            let prompt = question.prompt_on(host).await?;
            return Ok((prompt.blocks.concat(), Started::of(&prompt).note.into_iter().collect()));
        }
        let briefing = resolve::briefing(host, &question, &self.btw.config().await?).await?;
        let fork = (briefing.spec.resume != Resume::Fresh).then(|| {
            "this goes to a fork of the agent's session, which has all its finished turns".into()
        });
        let notes = fork.into_iter().chain(briefing.extent(&briefing.spec).note).collect();
        Ok((briefing.context(&briefing.spec, &[]) + &question.text, notes))
    }

    /// Opens a side session for a [resolved](Self::resolve) question.
    pub async fn open_side(&self, question: &Question, start: Start) -> Result<Opened> {
        question.check()?;
        let config = self.btw.config().await?;
        self.chats.open_side(question, self.briefing(question, &config), start).await
    }

    /// Makes a full session of the inquiry's conversation and the exchanges that it carries.
    pub async fn fork(&self, inquiry: Inquiry) -> Result<Session> {
        let (origin, _) = self.origin(inquiry, &self.btw.config().await?).await?;
        blocking(move || origin.fork()).await
    }

    /// Like [`fork`](Self::fork), as a new pane. Returns its id.
    pub async fn fork_pane(&self, inquiry: Inquiry) -> Result<String> {
        let config = self.btw.config().await?;
        let (origin, question) = self.origin(inquiry, &config).await?;
        let pane = origin.into_pane(self.btw.host(), &config, &question).await?;
        self.chats.hold(&pane).await.map(|()| pane)
    }

    /// Queues a message for a chat. A pane that is in use gets a spare.
    pub async fn send(&self, block: &str, message: UserMessage) -> Result<()> {
        self.chats.send(block, message).await?;
        if self.chats.block(block).await?.state.beside.is_none() {
            self.warm(Inquiry::new(About::Block { id: block.into(), snapshot: None }, "")).await;
        }
        Ok(())
    }

    /// The terminal session that `block` stands for, if it stands for one.
    pub async fn terminal_session(&self, block: &str) -> Result<Option<Conversation>> {
        resolve::terminal_session(self.btw.host(), block).await
    }

    /// What `conversation` can be read from.
    pub async fn record(&self, conversation: Conversation) -> Result<Arc<dyn Record>> {
        resolve::record(self.btw.host(), conversation, &self.setup().env).await
    }

    async fn origin(&self, inquiry: Inquiry, config: &Config) -> Result<(Origin, Question)> {
        let terminal = match &inquiry.about {
            About::Found(found) if !found.hosted => Some(*found.clone()),
            about => self.terminal_session(&about.block()).await?,
        };
        let (question, _) = self.resolve_in_thread(inquiry, &config.for_forks()).await?;
        Ok((Origin::of(self.btw.host(), config, &question, terminal).await?, question))
    }

    /// For a side session whose CLI is there to be started.
    async fn briefing(&self, question: &Question, config: &Config) -> Result<Briefing> {
        let briefing = resolve::briefing(self.btw.host(), question, config).await?;
        briefing.spec.program().map(|_| briefing)
    }

    /// Also returns the request that the question follows up on.
    async fn resolve_in_thread(
        &self,
        mut inquiry: Inquiry,
        config: &Config,
    ) -> Result<(Question, Option<String>)> {
        let earlier = std::mem::take(&mut inquiry.earlier);
        let carried = self.history().carry(&inquiry.about.conversation(), earlier).await?;
        // Whoever turns to the files wants the same model to look, not the cheap one.
        let keeps_model = inquiry.read && inquiry.model.iter().all(|it| it.trim().is_empty());
        let mut question = resolve::question(self.btw.host(), inquiry, config).await?;
        question.earlier = carried.exchanges;
        if let Some(request) = &carried.follows {
            question.previous = self.history().layout(request).await?;
        }
        let Details { provider, model, .. } = carried.details;
        let family = question.source.as_ref().map(|it| config.family(it.meta.provider()));
        if keeps_model && model.is_some() && provider == family {
            question.model.asked = model;
        }
        Ok((question, carried.follows))
    }

    /// What the history says of the conversation. A failure is left for the question to report.
    async fn reference(&self, about: &About) -> Option<Reference> {
        let Conversation { provider, title, path, .. } = match about {
            About::Found(found) => *found.clone(),
            About::Block { id, .. } => match self.terminal_session(id).await.ok()? {
                Some(found) => found,
                None => self.chats.conversation(id).await.ok()?,
            },
            About::Text { .. } | About::Several { .. } => return None,
        };
        Some(Reference { provider, title, path: path.display().to_string() })
    }

    async fn start(&self, id: &str, inquiry: Inquiry) -> Result<()> {
        let (host, config) = (self.btw.host(), self.btw.config().await?);
        let (read, keep, conversation) = (inquiry.read, inquiry.keep, inquiry.about.conversation());
        let about = if keep == Keep::Nowhere { None } else { self.reference(&inquiry.about).await };
        let details = Details {
            reads_files: read,
            about,
            asked_from: inquiry.caller.as_ref().map(Caller::place),
            ..Details::default()
        };
        let (question, follows) = self.resolve_in_thread(inquiry, &config).await?;
        question.check()?;
        if keep != Keep::Nowhere {
            let asked = Asked {
                request_id: id.into(),
                follows,
                conversation,
                asked_ms: now_ms(),
                question: question.text.clone(),
                details,
                ..Asked::default()
            };
            host.history.expect(asked, keep == Keep::InHistory && config.history).await?;
        }
        let briefing = if read { Some(self.briefing(&question, &config).await?) } else { None };
        self.btw.questions().ask_as(id, question, briefing);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::host::chat_event::ChatEvent;
    use crate::{AgentEvent, ErrorKind, Meta, Source};

    #[tokio::test]
    async fn a_forgotten_side_session_expires() {
        let folder = tempfile::tempdir().unwrap();
        let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/acp-agent.mjs");
        let config =
            format!("harnesses.fake.argv = ['node', '{agent}']\nwebAskingModes.fake = ['careful']");
        std::fs::write(folder.path().join("config.toml"), config).unwrap();
        let env = crate::Env::from([("PATH".into(), std::env::var("PATH").unwrap())]);
        let hub = Hub::open_with(Home::at(folder.path()).unwrap(), env.clone()).await.unwrap();
        let source = Source::new(Meta::default().with("agentProvider", "fake")).with_env(env);
        let question = Question::new("chat", "why?").context("").source(source);
        let id = hub.open_side(&question, Start::First).await.unwrap().session_id;
        let mut feed = hub.chats.feed(&id, 0);
        while !matches!(feed.next().await.unwrap().event, ChatEvent::Agent(AgentEvent::Done { .. }))
        {
        }

        tokio::time::pause();
        tokio::time::sleep(Duration::from_mins(29)).await;
        assert!(hub.chats.block(&id).await.is_ok());
        assert_eq!(feed.next().await.unwrap().event, ChatEvent::Closed);
        assert_eq!(hub.chats.block(&id).await.unwrap_err().kind, ErrorKind::UnknownBlock);
    }
}
