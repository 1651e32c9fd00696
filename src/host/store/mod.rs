//! What btw keeps. Each type here owns its tables.

mod blocks;
mod chat_record;
mod database;
pub(crate) mod history;
mod journal;
mod queue;
mod replay;
#[cfg(feature = "cli")]
mod trust;

pub(crate) use self::blocks::{Block, ChatState};
pub(super) use self::blocks::{Blocks, Kind};
pub(crate) use self::chat_record::ChatRecord;
pub(super) use self::database::Database;
pub(super) use self::journal::{Journal, Page};
pub(super) use self::queue::Queue;
pub(crate) use self::queue::{UserMessage, Waiting};
#[cfg(feature = "cli")]
pub(crate) use self::trust::Trust;
