//! Chats: panes and side sessions. Each has a controller that runs one turn at a time.

mod chats;
mod controller;
mod feed;
mod handle;
mod lease;
mod link;
mod recap;
mod registry;
mod seat;
mod summary;
mod turn;

pub(crate) use self::chats::{Chats, Opened, Start};
pub(crate) use self::feed::Feed;
pub(crate) use self::handle::Decision;
pub(crate) use self::summary::Summary;
