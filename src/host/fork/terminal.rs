//! A fork for a terminal, where the user opens it in its own CLI.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::session::NewSession;
use super::source::{ForkSource, copy_thread};
use crate::Result;
use crate::conversation::ConversationId;
use crate::error::blocking;
use crate::host::services::Services;

/// Sends the new session to `asker`, or removes it again if that has gone.
pub(in crate::host) async fn make(
    host: Arc<Services>,
    source: ForkSource,
    asker: oneshot::Sender<Result<NewSession>>,
) {
    let source = Arc::new(source);
    let own = Arc::clone(&source);
    let mut made = blocking(move || own.recipe.make(&*own.record, &own.bounds.ceiling)).await;
    if let Ok(session) = &mut made {
        session.notice.insert_str(0, &source.bounds.ceiling.notice(session.forked.limit.as_ref()));
        let (fork, alike) = (id(session), session.numbered_alike);
        let moved = |number| (number <= alike).then_some(number);
        if let Err(error) = copy_thread(&host, &source, &fork, &source.recipe.name, moved).await {
            tracing::warn!(%error, "the fork's overlay lacks the earlier questions");
        }
    }
    if let Err(Ok(unwanted)) = asker.send(made) {
        let _ = host.history.forget_conversation(&id(&unwanted)).await;
        let discarded = blocking(move || {
            source.recipe.discard(&unwanted);
            Ok(())
        });
        let _ = discarded.await;
    }
}

fn id(session: &NewSession) -> ConversationId {
    ConversationId::Terminal(session.forked.session.clone())
}
