//! Every running agent: those in terminals, and the panes that any btw process hosts.

use super::Client;
use crate::conversation::Conversation;
use crate::host::store::lease;
use crate::{Error, Result};

/// The running panes, each with the id under which its own CLI logs it.
#[derive(Default)]
pub(in crate::cli) struct Panes(Vec<(Conversation, Option<String>)>);

impl Panes {
    pub async fn find(client: &Client) -> Result<Self> {
        if !lease::is_any_held(&client.home.data) {
            return Ok(Self::default());
        }
        client.own().await?.chats.running().await.map(Self)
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
pub(in crate::cli) async fn running(client: &Client) -> Result<Vec<Conversation>> {
    let running = with_failures(client).await?.0;
    client.remember_routes(&running).await;
    Ok(running)
}

/// Like [`running`], and why the agents of some provider are missing. The caller
/// remembers their routes.
pub(in crate::cli) async fn with_failures(
    client: &Client,
) -> Result<(Vec<Conversation>, Vec<Error>)> {
    let in_terminals = client.find(|finder, _| Ok((finder.running(), finder.failures())));
    let ((in_terminals, failures), panes) = tokio::try_join!(in_terminals, Panes::find(client))?;
    Ok((panes.join(in_terminals), failures))
}

/// `known` as it stands now.
pub(in crate::cli) async fn again(known: Conversation, client: &Client) -> Result<Conversation> {
    if known.hosted {
        return client.own().await?.host.read_chat(&known.id, |it| it.conversation()).await;
    }
    let found = client.find(move |finder, _| finder.again(&known)).await?;
    Ok(Panes::find(client).await?.correct(found))
}
