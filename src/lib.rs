//! Side questions for any coding agent.
//!
//! A side question asks a coding agent's CLI about a running conversation without disturbing it:
//! one tool-less turn on a throwaway block, streamed as [`AnswerChunk`]s.
//!
//! - To ask with no host of your own, open the bundled one: `Btw`, behind the `host` feature.
//! - To ask inside your own agent host, implement [`Host`] and give it to [`SideQuestions`].
//!   That needs no feature.
//!
//! The package's `examples/` folder shows both. Items that are hidden from this documentation
//! exist for the `btw` binary and its tests, and are not part of the API.

// The command uses all of the crate, so its build is the one that finds dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod agent;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clock;
mod context;
mod conversation;
mod error;
mod event;
mod git;
#[cfg(feature = "cli")]
mod highlight;
#[cfg(feature = "host")]
mod host;
mod json;
mod meta;
mod os;
mod parallel;
mod path_text;
mod preview;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod probe;
mod provider;
#[cfg(feature = "cli")]
mod server;
mod side;
mod steps;
mod terminal;
mod terms;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use agent::{Effort, Launch, Output, Process};
pub use conversation::{Role, Transcript};
pub use error::{Error, ErrorKind, Reason, Result};
pub use event::{AgentEvent, AnswerChunk, Message, Started, Tokens};
#[cfg(feature = "host")]
pub use host::{Answer, Btw};
pub use meta::{Env, Meta};
#[cfg(fuzzing)]
pub use provider::exercise::parse_one;
pub use side::{Host, Question, SideQuestions, Source};

/// Locks `mutex`. No critical section here leaves its data half changed, so one question's panic
/// need not fail all later ones.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
