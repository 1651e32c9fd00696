//! One question in a side session of its own, answered in chunks like any other.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Bundled;
use super::chat::{ChatEvent, Feed};
use crate::{AgentEvent, AnswerChunk, Error, Host, Question, Result};

impl Bundled {
    pub(super) async fn answer_by_reading(
        self: &Arc<Self>,
        request: &str,
        question: Question,
        cancel: &CancellationToken,
    ) {
        let (block, limit) =
            (question.block.clone(), question.timeout.unwrap_or(Question::DEFAULT_TIMEOUT));
        let emit = |event| self.publish(AnswerChunk::new(&block, request, event));
        // Opening is told to stop and never dropped, so that it can clean up.
        let (stop, mut session) = (cancel.child_token(), None);
        let answer = async {
            let opened = self.open_side(question, &stop).await?;
            let session = session.insert(opened.session_id);
            emit(AgentEvent::Started(opened.started)).await;
            let mut feed = Feed::new(self, session, 0);
            let mut after_tool = false;
            let mut has_text = false;
            loop {
                let recorded =
                    stop.run_until_cancelled(feed.next()).await.ok_or_else(Error::cancelled)??;
                match recorded.event {
                    ChatEvent::Agent(event) if event.is_terminal() => return Ok(event),
                    ChatEvent::Agent(AgentEvent::Reasoning { .. }) => {}
                    ChatEvent::Agent(mut event) => {
                        after_tool |= has_text && matches!(event, AgentEvent::ToolUse { .. });
                        if let AgentEvent::AssistantText { delta } = &mut event {
                            has_text = true;
                            if std::mem::take(&mut after_tool) {
                                delta.insert_str(0, "\n\n");
                            }
                        }
                        emit(event).await;
                    }
                    // The asker has no way to answer.
                    ChatEvent::PermissionRequest { request_id, .. } => {
                        self.decide(session, &request_id, false)?;
                    }
                    _ => {}
                }
            }
        };
        let expire = async {
            tokio::time::sleep(limit).await;
            stop.cancel();
            std::future::pending().await
        };
        let outcome: Result<AgentEvent> = tokio::select! {
            outcome = answer => outcome,
            never = expire => never,
        };
        emit(match outcome {
            Err(_) if stop.is_cancelled() && !cancel.is_cancelled() => {
                AgentEvent::Error(Question::timed_out(limit))
            }
            Ok(AgentEvent::Done { response, .. }) if response.trim().is_empty() => {
                AgentEvent::Error(Question::empty_answer())
            }
            outcome => outcome.unwrap_or_else(AgentEvent::Error),
        })
        .await;
        if let Some(session) = session
            && let Err(error) = self.kill(&session, true).await
        {
            tracing::debug!(%error, "the side session had ended already");
        }
    }
}
