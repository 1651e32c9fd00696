//! Who answers: a running `btw serve` if there is one, and otherwise this process.

use std::sync::OnceLock;

use tokio::sync::OnceCell;

use crate::conversation::Conversation;
use crate::event::new_id;
use crate::host::Btw;
use crate::host::archive::Archive;
use crate::host::config::{DATABASE, Home};
use crate::host::question::{Keep, Request};
use crate::meta::Env;
use crate::server::local::{Call, Connection};
use crate::{AgentEvent, Answer, AnswerChunk, Error, ErrorKind, Result};

pub(in crate::cli) struct Backend {
    pub home: Home,
    env: Env,
    own: OnceCell<Btw>,
    /// Kept, since a locked database would take as long to refuse a second time.
    failure_ahead: OnceLock<Error>,
}

pub(in crate::cli) enum Chunks {
    Own(Answer),
    Served {
        server: Connection,
        block: String,
        request: Option<String>,
        destination: Option<String>,
    },
}

impl Backend {
    pub fn new(home: Home, env: Env) -> Self {
        Self { home, env, own: OnceCell::new(), failure_ahead: OnceLock::new() }
    }

    /// This process's host, which is opened only when it is needed.
    pub async fn own(&self) -> Result<&Btw> {
        let open = async || match self.failure_ahead.get() {
            Some(failure) => Err(failure.clone()),
            None => Btw::open_with(self.home.clone(), self.env.clone()).await,
        };
        self.own.get_or_try_init(open).await
    }

    /// Opens the host while a question is still being made, unless a server may take that. It
    /// creates no data folder, since the question may yet be refused.
    pub async fn open_ahead(&self) {
        if self.has_database()
            && !Connection::is_offered(&self.home)
            && let Err(failure) = self.own().await
        {
            let _ = self.failure_ahead.set(failure);
        }
    }

    pub fn has_database(&self) -> bool {
        self.home.data.join(DATABASE).exists()
    }

    /// It creates no data folder.
    pub async fn archive(&self) -> Result<Archive> {
        if self.has_database() {
            self.own().await?.archive(self.env.clone()).await
        } else {
            Ok(Archive::without_panes(self.env.clone()))
        }
    }

    /// One that is enough for reading `conversations`.
    pub async fn archive_of(&self, conversations: &[Conversation]) -> Result<Archive> {
        if conversations.iter().any(|it| it.hosted) {
            self.archive().await
        } else {
            Ok(Archive::without_panes(self.env.clone()))
        }
    }

    pub async fn ask(&self, request: Request) -> Result<Chunks> {
        let block = request.about.block();
        if let Some(mut server) = self.serve(&request, Call::Ask).await {
            let destination = server.receive().await.flatten();
            return Ok(Chunks::Served { server, block, request: None, destination });
        }
        Ok(Chunks::Own(self.own().await?.answer(request).await))
    }

    pub async fn warm(&self, request: Request) {
        if self.serve(&request, Call::Warm).await.is_none()
            && let Ok(btw) = self.own().await
        {
            btw.keep_spares();
            btw.warm(request).await;
        }
    }

    /// Notes where the requests of those that run go, for questions after they have ended.
    pub async fn remember_routes(&self, seen: &[Conversation]) {
        let running: Vec<_> = seen.iter().filter(|it| it.live && !it.hosted).cloned().collect();
        if !running.is_empty()
            && let Ok(btw) = self.own().await
        {
            btw.remember_routes(running).await;
        }
    }

    pub async fn close(&self) {
        if let Some(btw) = self.own.get() {
            btw.shutdown().await;
        }
    }

    async fn serve(&self, request: &Request, call: fn(Request) -> Call) -> Option<Connection> {
        // In a server's memory it would outlast the asker, and show on the page.
        if request.keep == Keep::InMemory {
            return None;
        }
        Connection::call(&self.home, || call(request.clone())).await
    }
}

impl Chunks {
    /// The host that the question goes to, where that is not the CLI's default.
    pub fn destination(&self) -> Option<&str> {
        match self {
            Self::Own(Answer { destination, .. }) | Self::Served { destination, .. } => {
                destination.as_deref()
            }
        }
    }

    /// Call this until a chunk has `done` set. Safe to cancel.
    pub async fn next(&mut self) -> AnswerChunk {
        match self {
            Self::Own(answer) => match answer.next().await {
                Some(chunk) => chunk,
                None => std::future::pending().await,
            },
            Self::Served { server, block, request, .. } => {
                if let Some(chunk) = server.receive::<AnswerChunk>().await {
                    request.get_or_insert_with(|| chunk.request_id.clone());
                    return chunk;
                }
                let error = Error::new(
                    ErrorKind::Crashed,
                    "`btw serve` ended before the answer did. Ask again.",
                );
                AnswerChunk::new(
                    block,
                    request.get_or_insert_with(new_id),
                    AgentEvent::Error(error),
                )
            }
        }
    }

    pub async fn cancel(&mut self) {
        match self {
            Self::Own(answer) => answer.cancel(),
            Self::Served { server, .. } => server.cancel().await,
        }
    }
}
