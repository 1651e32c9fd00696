//! What btw keeps. Each type here owns its tables.

mod blocks;
mod database;
pub(crate) mod history;
mod journal;
#[cfg(feature = "cli")]
mod trust;

pub(crate) use self::blocks::{Block, ChatState};
pub(super) use self::blocks::{Blocks, Kind};
pub(super) use self::database::Database;
pub(super) use self::journal::Journal;
#[cfg(feature = "cli")]
pub(crate) use self::trust::Trust;
