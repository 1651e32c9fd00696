//! Side questions and side sessions, on any host.

mod answer;
mod briefing;
mod clock;
mod host;
mod layouts;
mod question;
mod service;
pub(crate) mod session;
mod spares;
pub(crate) mod spec;
mod throwaway;

#[cfg(feature = "cli")]
pub(crate) use briefing::Briefing;
#[cfg(feature = "cli")]
pub(crate) use clock::Clock;
pub use host::{Host, Source};
#[cfg(feature = "cli")]
pub(crate) use question::Context;
pub use question::Question;
pub use service::SideQuestions;
