//! Running a CLI, whichever provider's it is.

pub(crate) mod ceiling;
pub(crate) mod driver;
mod effort;
mod fault;
pub(crate) mod fork;
mod launch;
mod process;
pub(crate) mod route;
mod runner;
mod running;
mod spec;
mod turn;
pub(crate) mod verdict;

pub use effort::Effort;
pub(crate) use fault::{is_tool_markup, tool_call_error};
pub use launch::Launch;
pub(crate) use launch::ask_cli;
pub use process::{Output, Process};
pub(crate) use route::{Destination, Route};
pub(crate) use runner::{Facts, PaneArgs, ReadOnly, Runner, is_sign_in_variable};
pub(crate) use running::Agent;
pub(crate) use spec::{Access, Folders, McpServer, Model, Resume, Spec};
pub(crate) use turn::{Reached, Retry, Stage, retry, run_turn};
