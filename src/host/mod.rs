//! The bundled host: blocks in SQLite, a spawn pipeline, a broker, and a controller for each chat.

pub(crate) mod broker;
mod bundled;
#[cfg(feature = "cli")]
mod ceiling;
#[cfg(feature = "cli")]
pub(crate) mod chat;
pub(crate) mod chat_event;
pub(crate) mod config;
mod facade;
mod follower;
#[cfg(feature = "cli")]
pub(crate) mod fork;
#[cfg(feature = "cli")]
mod harness;
pub(crate) mod home;
#[cfg(feature = "cli")]
mod hub;
mod identity;
#[cfg(feature = "cli")]
pub(crate) mod inquiry;
mod owner;
mod pipeline;
pub(crate) mod proof;
#[cfg(feature = "cli")]
mod resolve;
pub(crate) mod setup;
pub(crate) mod store;
mod strays;
#[cfg(feature = "cli")]
pub(crate) mod thread;
pub(crate) mod topic;
mod vetting;
mod workplaces;

pub use facade::{Answer, Btw};
#[cfg(feature = "cli")]
pub(crate) use hub::Hub;
#[cfg(feature = "cli")]
pub(crate) use owner::has_open_panes;
