//! Chats: panes and side sessions. Each has a controller that runs one turn at a time.

mod chats;
mod controller;
mod feed;
mod handle;
mod link;
mod summary;

pub(crate) use self::chats::{Chats, Opened};
pub(crate) use self::feed::Feed;
pub(crate) use self::handle::Prompt;
pub(crate) use self::summary::Summary;
