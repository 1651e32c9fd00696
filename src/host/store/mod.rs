//! What btw keeps. Each type here owns its tables.

mod blocks;
mod chat_record;
mod chat_rows;
mod database;
#[cfg(feature = "cli")]
pub(crate) mod history;
#[cfg(feature = "cli")]
mod journal;
#[cfg(feature = "cli")]
mod queue;
mod replay;
#[cfg(feature = "cli")]
mod trust;

pub(crate) use self::blocks::{Block, ChatState};
pub(super) use self::blocks::{Blocks, Kind};
pub(crate) use self::chat_record::ChatRecord;
#[cfg(feature = "cli")]
pub(super) use self::chat_rows::Page;
#[cfg(feature = "cli")]
pub(crate) use self::chat_rows::Waiting;
pub(super) use self::database::Database;
#[cfg(feature = "cli")]
pub(super) use self::journal::Journal;
#[cfg(feature = "cli")]
pub(super) use self::queue::Queue;
#[cfg(feature = "cli")]
pub(crate) use self::queue::UserMessage;
#[cfg(feature = "cli")]
pub(crate) use self::trust::Trust;
