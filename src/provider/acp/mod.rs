//! Any agent that speaks the Agent Client Protocol on stdio, as named in config.

mod driver;

use serde_json::{Map, Value, json};

pub(super) use self::driver::{Client, Session};
use crate::Result;
use crate::agent::driver::Driver;
use crate::agent::{Access, Facts, Folders, Launch, PaneArgs, Runner, Spec};
use crate::provider::{args, claude};

const FACTS: Facts = Facts {
    name: "acp",
    package: "",
    account_variable: "",
    sign_in: "Sign in with the agent's own command",
    sign_in_variables: &[],
    session_variables: &[],
    modes: &[],
    models: &[],
    forks: false,
};

pub(crate) struct Configured;

impl Runner for Configured {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn read_args(&self, args: &[&str]) -> PaneArgs {
        PaneArgs { model: args::model(args), ..PaneArgs::default() }
    }

    fn prepare(&self, spec: &Spec, _: &Folders, launch: &mut Launch) -> Result<Box<dyn Driver>> {
        launch.arg(&spec.args);
        let sealed_claude = spec.family == "claude" && spec.access == Access::ReadOnly;
        Ok(Box::new(Client::new(Session {
            cwd: spec.cwd.clone(),
            access: spec.access,
            resume: spec.resume.clone(),
            mode: spec.mode.clone(),
            model: spec.model.name(None).map(String::from),
            model_is_set: false,
            meta: sealed_claude.then(claude_adapter_options),
        })))
    }
}

/// Claude's ACP adapter hands these to the CLI.
fn claude_adapter_options() -> Value {
    let flags: Map<_, _> =
        claude::runner::SEAL.iter().map(|flag| (flag[2..].to_owned(), Value::Null)).collect();
    json!({"claudeCode": {"options": {"tools": claude::runner::READ_TOOLS, "extraArgs": flags}}})
}
