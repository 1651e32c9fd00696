//! What a newly started agent is told of the conversation so far.

use super::seat::{Purpose, Seat};
use crate::agent::{Resume, Spec};
use crate::context::{self, Exchange, Selector};
use crate::error::blocking;
use crate::{Question, Result, Role, Transcript};

/// What goes before `message`, unseen by the user. May be empty.
pub(super) async fn before(seat: &mut Seat, message: &str, spec: &Spec) -> Result<String> {
    let is_new =
        seat.link.as_mut().is_some_and(|link| !std::mem::replace(&mut link.is_briefed, true));
    let (journal, block) = (&seat.host.journal, &seat.block);
    let earlier = async {
        let mut earlier = journal.transcript(block).await?;
        let this_turn = earlier.entries.iter().rposition(|entry| entry.role == Role::User);
        earlier.entries.truncate(this_turn.unwrap_or(0));
        earlier.in_progress = false;
        Result::Ok(earlier)
    };
    match &seat.purpose {
        Purpose::Side { briefing, .. } if is_new => {
            Ok(briefing.context(spec, &exchanges(&earlier.await?)))
        }
        Purpose::Side { .. } => Ok(context::prompt("", "")),
        Purpose::Pane { .. } if is_new && spec.resume == Resume::Fresh => {
            let (earlier, selector) =
                (earlier.await?, Selector::new(message, Question::DEFAULT_BUDGET));
            blocking(move || Ok(context::reference(&selector.select(&earlier).text, &[]))).await
        }
        Purpose::Pane { .. } => Ok(String::new()),
    }
}

/// A side session's transcript as questions and answers.
fn exchanges(transcript: &Transcript) -> Vec<Exchange> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for entry in &transcript.entries {
        match (entry.role, exchanges.last_mut()) {
            (Role::User, _) => {
                exchanges.push(Exchange { question: entry.text.clone(), answer: String::new() });
            }
            (Role::Assistant, Some(exchange)) => exchange.answer.push_str(&entry.text),
            _ => {}
        }
    }
    exchanges
}
