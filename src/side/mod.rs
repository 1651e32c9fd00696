//! Side questions and side sessions, on any host.

pub(crate) mod agent;
mod answer;
mod host;
mod question;
mod service;
pub(crate) mod session;
mod spares;
pub(crate) mod spec;
mod throwaway;
pub(crate) mod verdict;

pub(crate) use answer::select;
pub use host::{Host, Output, Process, Source};
pub(crate) use question::Context;
pub use question::Question;
pub use service::SideQuestions;
