//! `btw wait`: for scripts that go on when an agent's turn has ended.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::cli::args::{SessionFlag, seconds};
use crate::cli::client::{Client, roster, subject};
use crate::cli::draw::board;
use crate::cli::draw::output::{INTERRUPTED, Usage, note};
use crate::cli::watch::{HOLD, TICK};
use crate::conversation::{Conversation, LastWord, State, Status};
use crate::os;

const NEEDS_USER: u8 = 3;
/// As `timeout` has it.
const TIMED_OUT: u8 = 124;

/// Wait for an agent's turn to end
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 finished, 1 failed, interrupted or died, 2 wrong usage, 3 needs you, 124 timed out."
)]
pub(in crate::cli) struct WaitArgs {
    #[command(flatten)]
    session: SessionFlag,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", value_parser = patience)]
    timeout: Option<Duration>,
}

pub(in crate::cli) async fn run(
    WaitArgs { session, timeout }: WaitArgs,
    client: &Client,
) -> anyhow::Result<ExitCode> {
    let (stop, began) = (os::stop_signal()?, Instant::now());
    let (chosen, mut rivals) =
        subject::agent(session.name(), None, client).await.map_err(|error| Usage(error.message))?;
    if rivals.iter().any(|it| it.live) {
        rivals.insert(0, chosen);
        let why = "several agents could be meant, and btw waits on no guess. Name one:";
        return Err(Usage(format!("{why}{}", subject::choices(&rivals))).into());
    }
    subject::admit_guess(&rivals);
    let limit = timeout.map_or(Duration::MAX, |it| it.saturating_sub(began.elapsed()));
    let ended = tokio::select! {
        ended = tokio::time::timeout(limit, until_over(chosen.clone(), limit < 2 * HOLD, client)) => ended,
        () = stop => return Ok(INTERRUPTED.into()),
    };
    let Ok(ended) = ended else {
        note(&format!("{} is still at work", chosen.described()));
        return Ok(TIMED_OUT.into());
    };
    let (conversation, (status, what)) = ended?;
    let doing = Some(board::doing(&conversation)).filter(|it| status != 0 && !it.is_empty());
    note(&format!(
        "{} {what}{}",
        conversation.described(),
        doing.map(|it| format!(": {it}")).unwrap_or_default()
    ));
    Ok(status.into())
}

async fn until_over(
    mut conversation: Conversation,
    is_one_look: bool,
    client: &Client,
) -> crate::Result<(Conversation, (u8, &'static str))> {
    // An agent that was just sent a message may not have taken it up yet. Anything else that is so
    // at the start needs no second look.
    let may_begin = conversation.live && conversation.status.state == State::Idle && !is_one_look;
    let mut seen = (outcome(&conversation.status), may_begin.then(Instant::now));
    loop {
        if let Some(outcome) = seen.0.filter(|_| seen.1.is_none_or(|since| since.elapsed() >= HOLD))
        {
            return Ok((conversation, outcome));
        }
        tokio::time::sleep(TICK).await;
        conversation = roster::again(conversation, client).await?;
        if outcome(&conversation.status) != seen.0 {
            seen = (outcome(&conversation.status), Some(Instant::now()));
        }
    }
}

/// The exit status and its words, unless the turn goes on.
fn outcome(status: &Status) -> Option<(u8, &'static str)> {
    Some(match (status.state, status.last_word) {
        (State::Working, _) => return None,
        (State::Waiting, _) => (NEEDS_USER, "needs you"),
        _ if status.died => (1, "died in mid-turn"),
        (State::Failed, _) | (_, LastWord::Failure) => (1, "has failed"),
        (_, LastWord::Interrupt) => (1, "was interrupted"),
        _ => (0, "has finished"),
    })
}

/// With 0, `btw wait` looks once.
fn patience(text: &str) -> Result<Duration, &'static str> {
    if text == "0" { Ok(Duration::ZERO) } else { seconds(text) }
}
