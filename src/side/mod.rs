//! Side questions and side sessions, on any host.

mod answer;
mod host;
mod question;
mod service;
pub(crate) mod session;
mod spares;
pub(crate) mod spec;
mod throwaway;

pub(crate) use answer::select;
pub use host::{Host, Source};
pub(crate) use question::Context;
pub use question::Question;
pub use service::SideQuestions;
