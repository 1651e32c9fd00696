//! Side questions on any host: admitting one, answering it on a throwaway block, and spares.

mod answer;
mod clock;
mod host;
mod layouts;
mod publisher;
pub(crate) mod query;
mod question;
pub(crate) mod resolved;
mod service;
mod spares;
pub(crate) mod spec;
mod throwaway;

pub(crate) use answer::Answerer;
pub(crate) use clock::Clock;
pub use host::{Host, Source};
pub(crate) use publisher::Publisher;
pub use question::Question;
pub use service::SideQuestions;
