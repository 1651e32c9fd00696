//! The exchanges that the overlay steps through. The host says which there are, and what a
//! question carries along.

use super::exchange::Exchange;
use crate::cli::client::backend::{Backend, Chunks};
use crate::conversation::ConversationId;
use crate::host::question::Request;
use crate::host::store::thread::{Asked, Earlier};
use crate::{AgentEvent, Result};

#[derive(Default)]
pub(super) struct Thread {
    pub exchanges: Vec<Exchange>,
    /// Past the last exchange when the next question starts a thread.
    pub shown: usize,
    /// The answer to the last exchange.
    running: Option<Chunks>,
}

impl Thread {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn shown(&self) -> Option<&Exchange> {
        self.exchanges.get(self.shown)
    }

    /// Names the shown exchange. One that the host never took stands for what it was asked with.
    pub fn link(&self, relation: fn(String) -> Earlier) -> Earlier {
        self.shown().map_or(Earlier::Nothing, |shown| {
            shown.unlisted.clone().unwrap_or_else(|| relation(shown.asked.request_id.clone()))
        })
    }

    /// Takes in what was asked or deleted elsewhere. A running answer is left in peace.
    pub async fn refresh(
        &mut self,
        backend: &Backend,
        conversation: &ConversationId,
    ) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        let listed = backend.own().await?.history().thread(conversation).await?;
        let key = |it: &Exchange| (it.asked.asked_ms, it.asked.request_id.clone());
        let shown = self.shown().map(key);
        let is_same = |it: &Exchange, asked: &Asked| it.asked.request_id == asked.request_id;
        for asked in &listed {
            match self.exchanges.iter_mut().find(|it| is_same(it, asked)) {
                Some(known) => known.unlisted = None,
                None => self.exchanges.push(Exchange::from_history(asked.clone())),
            }
        }
        self.exchanges
            .retain(|it| it.unlisted.is_some() || listed.iter().any(|asked| is_same(it, asked)));
        self.exchanges.sort_by_key(|it| it.asked.asked_ms);
        let place = self.exchanges.iter().position(|it| Some(key(it)) == shown);
        self.shown = place.unwrap_or(self.exchanges.len());
        Ok(())
    }

    pub async fn ask(&mut self, backend: &Backend, request: Request) {
        let mut exchange = Exchange::new(&request);
        match backend.ask(request).await {
            Ok(chunks) => self.running = Some(chunks),
            Err(error) => exchange.apply(AgentEvent::Error(error)),
        }
        self.shown = self.exchanges.len();
        self.exchanges.push(exchange);
    }

    /// Takes in the running answer's next chunk. Safe to cancel.
    pub async fn receive(&mut self) {
        let Some((chunks, exchange)) = self.running.as_mut().zip(self.exchanges.last_mut()) else {
            return std::future::pending().await;
        };
        let chunk = chunks.next().await;
        self.running.take_if(|_| chunk.done);
        exchange.asked.request_id = chunk.request_id;
        exchange.apply(chunk.event);
    }

    pub async fn cancel(&mut self) {
        if let Some(chunks) = &mut self.running {
            chunks.cancel().await;
        }
    }
}
