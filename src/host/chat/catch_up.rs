//! What a newly started agent is told of the conversation so far.

use super::chat_agent::{ChatAgent, Holding};
use crate::agent::{Resume, Spec};
use crate::context::{Digest, Exchange, QUESTION_MARK};
use crate::conversation::{Kind, Overview, Record, Sink};
use crate::error::blocking;
use crate::host::store::ChatRecord;
use crate::{Result, Transcript};

/// What goes before `message`, unseen by the user. May be empty.
pub(super) async fn before(agent: &mut ChatAgent, message: &str, spec: &Spec) -> Result<String> {
    let is_new = agent
        .started
        .as_mut()
        .is_some_and(|started| !std::mem::replace(&mut started.is_briefed, true));
    let earlier = async {
        Result::Ok(EarlierTurns(agent.host.record(agent.host.blocks.get(&agent.block).await?)))
    };
    match &agent.holding {
        Holding::Side { briefing, .. } if is_new => {
            let earlier = earlier.await?;
            let own = blocking(move || Ok(exchanges(&Transcript::of(&earlier)?.0))).await?;
            Ok(briefing.context(spec, &own))
        }
        Holding::Side { .. } => Ok(QUESTION_MARK.into()),
        Holding::Pane { .. } if is_new && spec.resume == Resume::Fresh => {
            let (earlier, message, budget) =
                (earlier.await?, message.to_owned(), crate::side::query::DEFAULT_BUDGET);
            blocking(move || {
                Ok(Digest::of(&earlier, &message, budget)?.select(0, budget).wrapped())
            })
            .await
        }
        Holding::Pane { .. } => Ok(String::new()),
    }
}

/// A chat without the turn that is starting.
#[derive(Debug)]
struct EarlierTurns(ChatRecord);

impl Record for EarlierTurns {
    fn replay(&self, sink: &mut dyn Sink) -> Result<Overview> {
        let mut branch = self.0.replay(sink)?.branch;
        let this_turn = self.0.last_message()?;
        branch.retain(|&number| u64::from(number) < this_turn);
        Ok(Overview { branch, ..Overview::default() })
    }
}

/// A side session's transcript as questions and answers.
fn exchanges(transcript: &Transcript) -> Vec<Exchange> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for entry in &transcript.entries {
        match (entry.kind, exchanges.last_mut()) {
            (Kind::User, _) => {
                exchanges.push(Exchange { question: entry.text.clone(), answer: String::new() });
            }
            (Kind::Agent, Some(exchange)) => exchange.answer.push_str(&entry.text),
            _ => {}
        }
    }
    exchanges
}
