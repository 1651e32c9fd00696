//! The agents whose conversations btw can find, read and fork.

use serde_json::Value;

use super::{claude, codex, copilot, gemini, opencode, pi, qwen};
use crate::Env;
use crate::agent::fork::Forker;
use crate::conversation::find::{Finder, Locator};
use crate::conversation::{Action, Call, CallResult, Outcome};

const fn known<T: Locator + Forker>(name: &'static str, agent: &'static T) -> Known {
    Known { name, reader: agent, forker: agent }
}

pub(crate) const KNOWN: [Known; 7] = [
    known(claude::PROVIDER.name, &claude::Claude),
    known(codex::PROVIDER.name, &codex::Codex),
    known(gemini::PROVIDER.name, &gemini::Gemini),
    known(pi::PROVIDER.name, &pi::Pi),
    known(opencode::PROVIDER.name, &opencode::Opencode),
    known(copilot::PROVIDER.name, &copilot::Copilot),
    known(qwen::PROVIDER.name, &qwen::Qwen),
];

#[derive(Clone, Copy)]
pub(crate) struct Known {
    pub name: &'static str,
    pub reader: &'static dyn Locator,
    forker: &'static dyn Forker,
}

/// Finds the conversations of the accounts that `env` selects.
pub(crate) fn finder(env: &Env) -> Finder {
    Finder::new(KNOWN.iter().map(|it| (it.name, it.reader)), env)
}

/// What a call of one of `provider`'s tools does.
pub(crate) fn call(provider: &str, tool: &str, input: &Value) -> Call {
    named(provider)
        .map_or_else(|| Call::new(Action::Other, tool, input), |it| it.reader.call(tool, input))
}

/// What the `output` of one of `provider`'s tools means.
pub(crate) fn result(provider: &str, output: String, is_error: bool) -> CallResult {
    match named(provider) {
        Some(known) => known.reader.result(output, is_error),
        None => CallResult::new(Outcome::failed_if(is_error), output),
    }
}

pub(crate) fn forker(provider: &str) -> &'static dyn Forker {
    /// An agent of which btw knows nothing.
    struct Stranger;
    impl Forker for Stranger {}

    named(provider).map_or(&Stranger, |it| it.forker)
}

fn named(provider: &str) -> Option<Known> {
    KNOWN.into_iter().find(|it| it.name.eq_ignore_ascii_case(provider))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::ceiling::Evidence;
    use crate::agent::ceiling::Leeway::{Asks, Edits, ReadOnly, Unbounded};

    #[test]
    fn what_an_agent_may_do_follows_from_its_log_its_flags_and_its_screen() {
        let auto = r#"{"type":"user","permissionMode":"auto"}"#;
        let entered = format!("{auto}\n{}", r#"{"attachment":{"type":"plan_mode"}}"#);
        let left = format!("{entered}\n{}", r#"{"attachment":{"type":"plan_mode_exit"}}"#);
        let called = r#"{"toolCalls":[{"name":"enter_plan_mode","status":"success"}]}"#;
        let planning = r#"{"type":"session.mode_changed","data":{"newMode":"plan"}}"#;
        let older = r#"{"payload":{"approval_policy":"never","sandbox_policy":{"type":"workspace-write"}}}"#;
        for (provider, log, args, screen, leeway) in [
            ("claude", "", "", "", None),
            ("claude", auto, "", "", Some(Edits)),
            ("claude", &entered, "", "", Some(ReadOnly)),
            ("claude", &left, "", "", Some(Asks)),
            ("claude", auto, "--disallowed-tools WebFetch Write -c", "", Some(ReadOnly)),
            ("claude", auto, "--disallowedTools=Bash(rm:*)", "", Some(Asks)),
            ("claude", auto, "--tools default", "", Some(Edits)),
            ("codex", "", "", "", None),
            ("codex", older, "", "", Some(Edits)),
            ("gemini", "", "--yolo", "", None),
            ("gemini", "", "--yolo -p go", "", Some(Unbounded)),
            ("gemini", called, "--yolo -p go", "", Some(ReadOnly)),
            ("copilot", "", "", "", Some(Asks)),
            ("copilot", planning, "--allow-all", "", Some(ReadOnly)),
            ("copilot", "", "--deny-tool write", "", None),
            ("qwen", "", "--yolo", "", None),
            ("qwen", "", "", "  plan mode (shift + tab to cycle)\n\n", Some(ReadOnly)),
            ("qwen", "", "", "  ⏸ Ask permissions (shift + tab to cycle)", Some(Asks)),
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, log).unwrap();
            let ceiling = forker(provider).ceiling(&Evidence {
                session: "",
                path: file.path(),
                spec: None,
                args: args.split(' ').collect(),
                env: &crate::Env::new(),
                screen,
            });
            let found = (ceiling.is_known, ceiling.leeway);
            assert_eq!(
                found,
                (leeway.is_some(), leeway.unwrap_or(ReadOnly)),
                "{provider} {log} {args}"
            );
        }
    }
}
