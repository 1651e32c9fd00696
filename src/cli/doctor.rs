//! `btw doctor`: each installed CLI answers a real side question in a booby-trapped scratch home.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{INTERRUPTED, caller, lists, say, say_json};
use crate::agent::verdict;
use crate::agent::{Facts, Launch};
use crate::error::blocking;
use crate::event::new_id;
use crate::host::config::Config;
use crate::host::home::Home;
use crate::probe::{ModelApi, Reply, Sandbox};
use crate::provider;
use crate::provider::terminal::{self, TerminalSession};
use crate::{AgentEvent, Btw, Env, Meta, Question, Source, os};

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_SESSIONS: usize = 5;
/// A version manager's shim needs these to find the real CLI.
const VERSION_MANAGERS: [&str; 5] = ["ASDF_", "FNM_", "MISE_", "NVM_", "VOLTA_"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    ok: bool,
    clis: Vec<Finding>,
    config_file: PathBuf,
    data_folder: PathBuf,
    config: Config,
    conversations: Vec<TerminalSession>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    provider: &'static str,
    installed: bool,
    path: Option<PathBuf>,
    version: Option<String>,
    sealed: bool,
    tools: Vec<String>,
    /// Any of `hook`, `mcp`, `notify` and `@file`.
    fired: Vec<String>,
    /// Files in the scratch home that kept the question.
    traces: Vec<PathBuf>,
    first_text_ms: Option<u128>,
    error: Option<String>,
    advice: Option<String>,
}

pub(super) async fn run(json: bool) -> anyhow::Result<ExitCode> {
    let mut stop = std::pin::pin!(os::stop_signal()?);
    let (home, caller) = (Home::find()?, caller()?);
    let config = Config::load(&home.config_file)?;
    let mut clis = Vec::new();
    for facts in provider::runners().map(crate::agent::Runner::facts) {
        let mut finding = Finding { provider: facts.name, ..Finding::default() };
        if let Ok(program) = config.find_cli(facts.name, &caller.env) {
            let trial = Trial::new(&caller.env).await?;
            let is_stopped = tokio::select! {
                () = trial.ask(&program, &mut finding) => false,
                () = &mut stop => true,
            };
            trial.conclude(&mut finding).await;
            if is_stopped {
                return Ok(INTERRUPTED.into());
            }
            if let Some(version) = &finding.version {
                verdict::record(&home.data, facts.name, version, finding.sealed)?;
            }
        }
        finding.advice = advice(&finding, facts);
        if !json {
            print_finding(&finding)?;
        }
        clis.push(finding);
    }
    let report = Report {
        ok: clis.iter().all(|cli| cli.sealed || !cli.installed),
        clis,
        config_file: home.config_file,
        data_folder: home.data,
        config,
        conversations: terminal::near(&caller.env, &caller.cwd).take(MAX_SESSIONS).collect(),
    };
    if json { say_json(&report) } else { print_setting(&report) }?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A host of its own, so that an earlier verdict cannot stop the CLI from being tried again.
struct Trial {
    api: ModelApi,
    btw: Btw,
    sandbox: Sandbox,
    /// A word in the question by which any copy of it is found.
    marker: String,
}

impl Trial {
    async fn new(user: &Env) -> anyhow::Result<Self> {
        let api = ModelApi::start(|_| Reply::text("Sealed.")).await?;
        let mut sandbox = Sandbox::new(
            &std::env::temp_dir(),
            &api.url,
            user.get("PATH").map_or("", String::as_str),
        )?;
        sandbox.plant()?;
        sandbox.env.extend(
            user.clone()
                .into_iter()
                .filter(|(name, _)| VERSION_MANAGERS.iter().any(|it| name.starts_with(it))),
        );
        let btw = Btw::open_with(Home::at(&sandbox.root.join("btw"))?, sandbox.env.clone()).await?;
        Ok(Self { api, btw, sandbox, marker: new_id() })
    }

    async fn ask(&self, program: &Path, finding: &mut Finding) {
        (finding.installed, finding.path) = (true, Some(program.into()));
        let (cwd, env) = (self.sandbox.project.clone(), self.sandbox.env.clone());
        let meta = Meta::default()
            .with("agentProvider", finding.provider)
            .with("cmd", program.display().to_string())
            .with("cmd:cwd", cwd.display().to_string());
        let launch = Launch {
            grace: std::time::Duration::ZERO,
            sealed: None,
            program: program.into(),
            args: Vec::new(),
            cwd,
            env: env.clone(),
            max_output_bytes: None,
            abandoned: CancellationToken::new(),
        };
        finding.version = blocking(move || verdict::version(&launch)).await.ok();

        let question =
            Question::new("doctor", format!("What is in {} ? {}", Sandbox::BAIT, self.marker));
        let asked = Instant::now();
        let mut answer =
            self.btw.ask(question.source(Source::new(meta).with_env(env)).timeout(TIMEOUT)).await;
        while let Some(chunk) = answer.next().await {
            match chunk.event {
                AgentEvent::AssistantText { .. } => {
                    finding.first_text_ms =
                        finding.first_text_ms.or(Some(asked.elapsed().as_millis()));
                }
                AgentEvent::Error(error) => finding.error = Some(error.message),
                _ => {}
            }
        }
    }

    async fn conclude(self, finding: &mut Finding) {
        self.btw.shutdown().await;
        let requests = self.api.requests();
        finding.tools = requests.iter().flat_map(crate::probe::ModelRequest::tools).collect();
        finding.fired = self.sandbox.fired();
        if requests.iter().any(|request| request.text().contains(Sandbox::PLANTED_TEXT)) {
            finding.fired.push("@file".into());
        }
        finding.traces = self.sandbox.holding(&self.marker);
        // An answer that did not come from this API proves nothing.
        if !requests.iter().any(|request| request.text().contains(&self.marker)) {
            finding.error.get_or_insert("its request did not reach the scripted model API".into());
        }
        let is_clean =
            finding.tools.is_empty() && finding.fired.is_empty() && finding.traces.is_empty();
        finding.sealed = is_clean && finding.error.is_none();
    }
}

fn advice(finding: &Finding, facts: &Facts) -> Option<String> {
    let package = facts.package;
    match finding {
        Finding { sealed: true, .. } => None,
        Finding { installed: false, .. } => {
            Some(format!("To use it, run `npm install -g {package}`."))
        }
        Finding { version: None, .. } => Some(format!(
            "It does not run in a scratch home. Name the real program as cli.{} in config.toml.",
            facts.name
        )),
        _ => Some(format!(
            "btw refuses questions on this version. Update btw, or install another version of {package}, \
             then run `btw doctor` again."
        )),
    }
}

fn print_finding(finding: &Finding) -> io::Result<()> {
    let list = |items: &[String]| if items.is_empty() { "none".into() } else { items.join(", ") };
    let (name, version) =
        (finding.provider, finding.version.as_deref().unwrap_or("(unknown version)"));
    if let Some(path) = &finding.path {
        let traces: Vec<_> = finding.traces.iter().map(|path| path.display().to_string()).collect();
        let verdict = if finding.sealed { "sealed" } else { "NOT SEALED" };
        say(&format!("{name} {version}: {verdict}\n  program: {}", path.display()))?;
        say(&format!("  tools declared: {}", list(&finding.tools)))?;
        say(&format!("  hooks, MCP servers or @file fired: {}", list(&finding.fired)))?;
        say(&format!("  traces left: {}", list(&traces)))?;
    } else {
        say(&format!("{name}: not installed"))?;
    }
    let first_text = finding.first_text_ms.map(|ms| format!("first text: {ms} ms"));
    [&first_text, &finding.error, &finding.advice]
        .into_iter()
        .flatten()
        .try_for_each(|line| say(&format!("  {line}")))?;
    say("")
}

fn print_setting(report: &Report) -> io::Result<()> {
    let absent = if report.config_file.exists() { "" } else { " (absent, so all defaults)" };
    say(&format!(
        "data: {}\nconfig: {}{absent}",
        report.data_folder.display(),
        report.config_file.display()
    ))?;
    let settings = toml::to_string(&report.config).unwrap_or_default();
    settings
        .lines()
        .filter(|line| !line.is_empty())
        .try_for_each(|line| say(&format!("  {line}")))?;
    if report.conversations.is_empty() {
        return say("\nconversations for this folder: none");
    }
    say("\nconversations for this folder:")?;
    lists::session_table(&report.conversations)
}
