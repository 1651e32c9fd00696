//! Every running agent: those in terminals, and the panes that any btw process hosts.

use crate::cli::client::backend::Backend;
use crate::conversation::Conversation;
use crate::error::blocking;
use crate::host::store::lease;
use crate::{Env, Error, Result, provider};

/// The running panes, each with the id under which its own CLI logs it.
#[derive(Default)]
pub(in crate::cli) struct Panes(Vec<(Conversation, Option<String>)>);

impl Panes {
    pub async fn find(backend: &Backend) -> Result<Self> {
        if !lease::is_any_held(&backend.home.data) {
            return Ok(Self::default());
        }
        backend.own().await?.chats().running().await.map(Self)
    }

    /// `in_terminals` and the panes, with none twice. Those that need the user come first.
    pub fn join(&self, mut in_terminals: Vec<Conversation>) -> Vec<Conversation> {
        in_terminals.retain(|it| self.logged_as(it).is_none());
        in_terminals.extend(self.0.iter().map(|(pane, _)| pane.clone()));
        in_terminals.sort_by_key(Conversation::urgency);
        in_terminals
    }

    /// If `found` is a pane's log, the pane knows better how it stands.
    pub fn correct(&self, found: Conversation) -> Conversation {
        match self.logged_as(&found) {
            Some(pane) => Conversation { status: pane.status.clone(), live: true, ..found },
            None => found,
        }
    }

    fn logged_as(&self, log: &Conversation) -> Option<&Conversation> {
        self.0.iter().find(|(_, id)| id.as_ref() == Some(&log.id)).map(|(pane, _)| pane)
    }
}

/// Those that need the user come first.
pub(in crate::cli) async fn running(backend: &Backend, env: &Env) -> Result<Vec<Conversation>> {
    Ok(with_failures(backend, env).await?.0)
}

/// Like [`running`], and why the agents of some provider are missing.
pub(in crate::cli) async fn with_failures(
    backend: &Backend,
    env: &Env,
) -> Result<(Vec<Conversation>, Vec<Error>)> {
    let finder = provider::known::finder(env);
    let in_terminals = blocking(move || Ok((finder.running(), finder.failures())));
    let ((in_terminals, failures), panes) = tokio::try_join!(in_terminals, Panes::find(backend))?;
    let running = panes.join(in_terminals);
    backend.remember_routes(&running).await;
    Ok((running, failures))
}

/// `known` as it stands now.
pub(in crate::cli) async fn again(
    known: Conversation,
    backend: &Backend,
    env: &Env,
) -> Result<Conversation> {
    if known.hosted {
        return backend.own().await?.chats().conversation(&known.id).await;
    }
    let env = env.clone();
    let found = blocking(move || provider::known::finder(&env).again(&known)).await?;
    Ok(Panes::find(backend).await?.correct(found))
}
