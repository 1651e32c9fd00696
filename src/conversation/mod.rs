//! What a conversation is, and how one is found and read.
//!
//! Its parts need no feature. Only the bundled host looks at what agents store.

pub(crate) mod briefing;
mod call;
mod clean;
mod entry;
#[cfg(feature = "host")]
pub(crate) mod find;
mod id;
mod listing;
mod mention;
pub(crate) mod path_text;
#[cfg(feature = "host")]
pub(crate) mod read;
mod record;
mod slice;
mod status;
mod transcript;

pub(crate) use call::Call;
pub(crate) use entry::{Action, CallResult, Entry, INTERRUPTED, Kind, Outcome};
pub(crate) use id::ConversationId;
pub(crate) use listing::{Account, Conversation, TmuxPane, title};
pub(crate) use mention::Mention;
pub(crate) use record::{Checkpoint, Overview, Record, Sink};
pub(crate) use slice::Slice;
pub(crate) use status::{Need, State, Status, duration, local_time};
pub use transcript::{Role, Transcript};
