//! What a conversation is, and how one is found and read.
//!
//! The model needs no feature. Only the `btw` command looks at what agents store.

#[cfg(feature = "host")]
mod call;
mod clean;
mod entry;
#[cfg(feature = "cli")]
pub(crate) mod find;
#[cfg(feature = "cli")]
mod listing;
#[cfg(feature = "cli")]
mod mention;
#[cfg(feature = "cli")]
mod path_text;
#[cfg(feature = "cli")]
pub(crate) mod read;
mod record;
#[cfg(feature = "cli")]
mod slice;
mod status;
mod transcript;

#[cfg(feature = "host")]
pub(crate) use call::Call;
pub(crate) use entry::{Action, CallResult, Entry, Kind, Outcome};
#[cfg(feature = "cli")]
pub(crate) use listing::{Account, Conversation, TERMINAL_PREFIX, TmuxPane, title};
#[cfg(feature = "cli")]
pub(crate) use mention::Mention;
#[cfg(feature = "host")]
pub(crate) use record::Checkpoint;
pub(crate) use record::{Course, Record, Sink};
#[cfg(feature = "cli")]
pub(crate) use slice::Slice;
pub(crate) use status::{Need, State, Status, duration, local_time};
pub use transcript::{Role, Transcript};
