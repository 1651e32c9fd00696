//! Running a CLI, whichever provider's it is.

pub(crate) mod ceiling;
pub(crate) mod driver;
mod effort;
mod facts;
mod fault;
pub(crate) mod fork;
mod launch;
mod options;
mod process;
pub(crate) mod route;
mod runner;
mod running;

mod turn;
pub(crate) mod verdict;

pub use effort::Effort;
pub(crate) use facts::{Facts, Keeps, is_sign_in_variable};
pub(crate) use fault::{is_tool_markup, tool_call_error};
pub use launch::Launch;
pub(crate) use launch::ask_cli;
pub(crate) use options::{Access, Folders, McpServer, Model, Resume};
pub use process::{Output, Process};
pub(crate) use route::{Destination, Route};
pub(crate) use runner::{PaneArgs, ReadOnly, Runner, Spec};
pub(crate) use running::Agent;
pub(crate) use turn::{Reached, Retry, Stage, retry, run_turn};
