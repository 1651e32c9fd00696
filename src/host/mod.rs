//! The bundled host: blocks in SQLite, a controller for each chat, a spawn pipeline and a broker.

pub(crate) mod broker;
mod bundled;
pub(crate) mod chat;
pub(crate) mod config;
mod facade;
mod follower;
pub(crate) mod home;
mod identity;
mod owner;
mod pipeline;
mod reading;
pub(crate) mod request;
pub(crate) mod store;
pub(crate) mod topic;

pub(crate) use bundled::Bundled;
pub use facade::{Answer, Btw};
