//! Claude Code, driven over stream-json in and out.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{ACCOUNT_VARIABLE, Claude, NAME, account_folder, driver, settings};
use crate::agent::driver::Driver;
#[cfg(feature = "cli")]
use crate::agent::fork::{Fork, Forked};
use crate::agent::{
    Access, Facts, Folders, Launch, McpServer, PaneArgs, ReadOnly, Resume, Runner, Spec,
};
use crate::context::{QUESTION_INSTRUCTIONS, SESSION_INSTRUCTIONS};
use crate::meta::{Env, env_path, in_home};
use crate::provider::args;
use crate::{Effort, Error, ErrorKind, Reason, Result, os};

pub(super) const FACTS: Facts = Facts {
    name: NAME,
    package: "@anthropic-ai/claude-code",
    proved: &["2.1.358"],
    account_variable: ACCOUNT_VARIABLE,
    sign_in: "Run `claude auth login`, or check ANTHROPIC_API_KEY",
    sign_in_variables: &[
        "ANTHROPIC_",
        "CLAUDE_CODE_OAUTH_",
        "CLAUDE_CODE_USE_",
        "AWS_",
        "CLOUD_ML_",
    ],
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
    ],
    modes: &["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"],
    models: &["haiku", "sonnet", "opus"],
    forks: true,
};

pub(super) const CHEAP_MODEL: &str = "haiku";
pub(super) const READ_TOOLS: [&str; 3] = ["Read", "Grep", "Glob"];

/// `--bare` would be quicker, but drops subscription sign-in. `--safe-mode` keeps that, and the
/// settings' `env` and `apiKeyHelper`.
pub(super) const SEAL: [&str; 4] =
    ["--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--disable-slash-commands"];

impl Runner for Claude {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn read_args(&self, args: &[&str]) -> PaneArgs {
        let bypass = args::has(args, &["--dangerously-skip-permissions"]);
        let mode = bypass.then(|| "bypassPermissions".into());
        let mode = mode.or_else(|| args::value(args, &["--permission-mode"]));
        PaneArgs { model: args::model(args), mode, routing: Vec::new() }
    }

    fn read_only_mode(&self, _: &Spec, _: &[String]) -> Option<(String, ReadOnly)> {
        Some(("plan".into(), ReadOnly::Mode))
    }

    fn prepare(
        &self,
        spec: &Spec,
        folders: &Folders,
        launch: &mut Launch,
    ) -> Result<Box<dyn Driver>> {
        launch.arg(["-p", "--input-format", "stream-json", "--output-format", "stream-json"]);
        launch.arg(["--verbose", "--include-partial-messages"]);
        match spec.access {
            Access::Full => {
                let mode = spec.mode.as_deref().unwrap_or(FACTS.modes[0]);
                launch.arg(["--permission-prompt-tool", "stdio", "--permission-mode", mode]);
                if !spec.mcp_servers.is_empty() {
                    // In a file, since other users can read a command line.
                    let (file, servers) =
                        (folders.scratch.join("mcp.json"), McpServer::table(&spec.mcp_servers));
                    os::write_private(
                        &file,
                        json!({"mcpServers": servers}).to_string().as_bytes(),
                    )?;
                    launch.arg([format!("--mcp-config={}", file.display())]);
                }
            }
            Access::ReadOnly => {
                seal(spec, launch, &READ_TOOLS.join(","), SESSION_INSTRUCTIONS)?;
                launch.arg(["--permission-prompt-tool", "stdio", "--permission-mode", "plan"]);
                // A fork would otherwise go on with the chat's recorded system prompt.
                launch.arg(["--system-prompt-snapshot", "off"]);
            }
            Access::None => {
                seal(spec, launch, "", QUESTION_INSTRUCTIONS)?;
                // The user's default mode may be `plan`, which swaps the model.
                launch.arg(["--max-turns", "1", "--permission-mode", "dontAsk"]);
            }
        }
        let model = spec.model.name(Some(CHEAP_MODEL));
        launch.arg(model.into_iter().flat_map(|model| ["--model", model]));
        match &spec.resume {
            Resume::Fresh => {}
            Resume::Session(session) => launch.arg([format!("--resume={session}")]),
            Resume::Fork { session, checkpoint } => launch.arg([
                format!("--resume={session}"),
                format!("--resume-session-at={checkpoint}"),
                "--fork-session".into(),
            ]),
        }
        Ok(Box::new(driver::StreamJson::new(spec.access, model)))
    }

    #[cfg(feature = "cli")]
    fn fork(&self, spec: &Spec, fork: &Fork) -> Result<Forked> {
        super::fork::write(spec, fork)
    }

    #[cfg(any(test, fuzzing))]
    fn bare_driver(&self, access: Access) -> Box<dyn Driver> {
        Box::new(driver::StreamJson::new(access, None))
    }

    #[cfg(test)]
    fn streaming(&self, deltas: &[String]) -> Vec<serde_json::Value> {
        driver::streaming(deltas)
    }

    fn is_routed_by_folder(&self, spec: &Spec) -> bool {
        settings::is_routed_by_folder(spec)
    }

    fn settings_stamp(&self, spec: &Spec) -> u64 {
        /// Claude rewrites this file at every start, so only the keys that name the account count.
        #[derive(Default, Deserialize, Hash)]
        #[serde(default, rename_all = "camelCase")]
        struct SignIn {
            oauth_account: Account,
            primary_api_key: Value,
        }
        #[derive(Default, Deserialize, Hash)]
        #[serde(default, rename_all = "camelCase")]
        struct Account {
            account_uuid: Value,
            organization_uuid: Value,
        }

        let credentials = account_folder(&spec.env).join(".credentials.json");
        let files = os::stamp(settings::files(spec).into_iter().chain([credentials]));
        let home =
            env_path(&spec.env, FACTS.account_variable).unwrap_or_else(|| in_home(&spec.env, ""));
        let state = std::fs::read(home.join(".claude.json")).unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        (files, serde_json::from_slice::<SignIn>(&state).unwrap_or_default()).hash(&mut hasher);
        hasher.finish()
    }
}

/// Claude merges this variable into every request, past all of its flags.
fn check_extra_body(env: &Env) -> Result<()> {
    const VARIABLE: &str = "CLAUDE_CODE_EXTRA_BODY";
    let body = env.get(VARIABLE).and_then(|it| it.parse::<Value>().ok());
    if body.is_some_and(|body| body.get("tools").or(body.get("mcp_servers")).is_some()) {
        let message = format!(
            "{VARIABLE} adds tools to every request. Take it out of the environment and Claude's settings to ask."
        );
        return Err(Error::new(ErrorKind::CliUnsupported, message).because(Reason::Policy));
    }
    Ok(())
}

/// Settings that win over the user's own, and so over their `env`.
fn sealed_settings(effort: Effort, env: &Env) -> Value {
    // Without this, another Claude session could send a waiting spare a turn of its own.
    let mut settings = json!({"crossSessionInbound": "refuse", "env": {}});
    if let Some((level, budget)) = effort.level().zip(effort.budget()) {
        settings["fastMode"] = false.into();
        // The variable beats `--effort`. Only a model that has no levels heeds the budget.
        settings["env"] =
            json!({"CLAUDE_CODE_EFFORT_LEVEL": level, "ANTHROPIC_BEDROCK_SERVICE_TIER": ""});
        let thinks = env.get("MAX_THINKING_TOKENS").is_none_or(|tokens| tokens != "0");
        if thinks && effort < Effort::High {
            settings["env"]["MAX_THINKING_TOKENS"] = budget.to_string().into();
        }
    }
    settings
}

fn seal(spec: &Spec, launch: &mut Launch, tools: &str, instructions: &str) -> Result<()> {
    let environments = settings::environments(spec);
    environments.iter().try_for_each(check_extra_body)?;
    let env: Env = environments.into_iter().flatten().collect();
    spec.route.iter().try_for_each(|route| settings::check_route(route, &env))?;
    let mut sealed = sealed_settings(spec.effort, &env);
    sealed["permissions"] = super::confine::permissions(spec);
    launch.arg([
        "--tools",
        tools,
        "--system-prompt",
        instructions,
        "--settings",
        &sealed.to_string(),
    ]);
    launch.arg(SEAL);
    // The advisor is a tool on the API's side, which `--tools` does not reach.
    launch.set("CLAUDE_CODE_DISABLE_ADVISOR_TOOL", "1");
    launch.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    launch.set("DISABLE_AUTOUPDATER", "1");
    Ok(())
}
