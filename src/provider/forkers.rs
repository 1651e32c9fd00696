//! Who knows what each agent may do, and makes its forks.

use super::{claude, codex, copilot, gemini, opencode, pi, qwen};
use crate::agent::fork::Forker;

const FORKERS: [(&str, &dyn Forker); 7] = [
    (claude::PROVIDER.name, &claude::fork::Forks),
    (codex::PROVIDER.name, &codex::fork::Forks),
    (gemini::PROVIDER.name, &gemini::fork::Forks),
    (pi::PROVIDER.name, &pi::fork::Forks),
    (opencode::PROVIDER.name, &opencode::fork::Forks),
    (copilot::PROVIDER.name, &copilot::fork::Forks),
    (qwen::PROVIDER.name, &qwen::fork::Forks),
];

/// An agent of which btw knows nothing.
struct Stranger;

impl Forker for Stranger {}

pub(crate) fn of(provider: &str) -> &'static dyn Forker {
    FORKERS.iter().find(|it| it.0.eq_ignore_ascii_case(provider)).map_or(&Stranger, |it| it.1)
}
