//! The bundled host: what runs CLIs and keeps their records when no other program does.
//!
//! Each module here imports only from those that come before it in this list: `config`, `events`,
//! `store`, `process`, `services`, `archive`, `question`, `chat`, `fork`, `btw`.

pub(crate) mod archive;
mod btw;
pub(crate) mod chat;
pub(crate) mod config;
pub(crate) mod events;
pub(crate) mod fork;
pub(crate) mod process;
pub(crate) mod question;
mod services;
pub(crate) mod store;

pub use btw::{Answer, Btw};
