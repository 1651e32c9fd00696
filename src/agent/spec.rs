//! From what a turn needs to the command that runs it, with the gate that every launch passes.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::driver::Driver;
use super::launch::MAX_SIDE_OUTPUT_BYTES;
use super::route::Route;
use super::{Effort, Launch, Runner};
use crate::meta::{Env, env_path};
use crate::{Error, ErrorKind, Result, os};

/// What a turn may do. Main turns, side sessions and side questions differ in nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Full,
    ReadOnly,
    None,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Model {
    /// The user asked for it, so a refusal is an error.
    Asked(String),
    /// btw chose it, so a refusal falls back to the default.
    Chosen(String),
    /// The provider's cheap model, which also falls back.
    Cheap,
    Default,
}

impl Model {
    /// The name to give the CLI, if any.
    pub fn name<'a>(&'a self, cheap: Option<&'a str>) -> Option<&'a str> {
        match self {
            Self::Asked(name) | Self::Chosen(name) => Some(name),
            Self::Cheap => cheap,
            Self::Default => None,
        }
    }
}

/// The conversation that a CLI starts with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Resume {
    Fresh,
    Session(String),
    /// A copy of `session` through `checkpoint`, the end of one of its turns.
    Fork {
        session: String,
        checkpoint: String,
    },
}

/// An MCP server that the CLI starts, and talks to on stdio.
#[derive(Clone, PartialEq, Eq, serde::Serialize)]
pub(crate) struct McpServer {
    #[serde(skip)]
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    /// May hold credentials.
    pub env: Env,
}

impl McpServer {
    /// Each server's `command`, `args` and `env`, by its name.
    pub fn table(servers: &[Self]) -> serde_json::Value {
        servers.iter().map(|server| (&server.name, serde_json::json!(server))).collect()
    }
}

/// Everything that decides how a CLI is started.
#[derive(Clone)]
pub(crate) struct Spec {
    pub runner: &'static dyn Runner,
    /// The agent's family, which for a configured ACP agent is not its provider's name.
    pub family: String,
    pub command: String,
    /// See [`super::PaneArgs::routing`]. For a configured ACP agent, its arguments.
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    /// The user has trusted `cwd` in btw. A runner also asks its own CLI's record of trust.
    pub is_trusted: bool,
    pub access: Access,
    pub model: Model,
    pub effort: Effort,
    pub route: Option<Route>,
    pub mode: Option<String>,
    pub resume: Resume,
    /// An editor's own servers. Only a main turn is ever given any.
    pub mcp_servers: Vec<McpServer>,
    /// Learn again whatever is cached about the CLI.
    pub refresh: bool,
}

/// Where a launch may write.
pub(crate) struct Folders {
    /// Kept between launches: policies, and what was learnt about a CLI.
    pub data: PathBuf,
    /// The block's own, deleted with it.
    pub scratch: PathBuf,
}

impl Folders {
    /// The folder, inside the data folder, that holds the server's key.
    pub const SECRETS: &str = "secrets";

    pub fn secrets(&self) -> PathBuf {
        self.data.join(Self::SECRETS)
    }
}

impl Spec {
    /// The gate: finds the CLI, and refuses a launch that would run in the wrong place or on the
    /// wrong account.
    pub fn program(&self) -> Result<PathBuf> {
        let facts = self.runner.facts();
        if !self.cwd.is_dir() {
            let folder = self.cwd.display();
            let message =
                format!("the working folder {folder} is gone. Restore it, or change cmd:cwd.");
            return Err(Error::new(ErrorKind::FolderMissing, message));
        }
        let account = env_path(&self.env, facts.account_variable);
        if let Some(folder) = account.filter(|folder| !self.cwd.join(folder).is_dir()) {
            let (variable, folder) = (facts.account_variable, folder.display());
            let message = format!(
                "the account folder {folder} ({variable}) is missing, and btw will not use \
                 another account. Correct the path, or sign in there first."
            );
            return Err(Error::new(ErrorKind::Auth, message));
        }
        which::which_in(&self.command, self.env.get("PATH"), &self.cwd).map_err(|_| {
            let advice = match facts.package {
                "" => "Install it, or correct its argv in config.toml".into(),
                package => format!(
                    "Install it with `npm install -g {package}`, or set cli.{} in config.toml",
                    facts.name
                ),
            };
            Error::new(ErrorKind::CliMissing, format!("cannot find `{}`. {advice}.", self.command))
        })
    }

    /// The command for this spec and the driver that talks to it. May block.
    pub fn prepare(
        &self,
        folders: &Folders,
        abandoned: CancellationToken,
    ) -> Result<(Launch, Box<dyn Driver>)> {
        if let Some(name) = self.model.name(None).filter(|name| !is_model_name(name)) {
            let message = format!("{name:?} is not a model name. Give its id or its alias.");
            return Err(Error::new(ErrorKind::BadRequest, message));
        }
        let mut launch = Launch {
            sealed: (self.access != Access::Full).then(|| self.runner.facts()),
            max_output_bytes: (self.access == Access::None).then_some(MAX_SIDE_OUTPUT_BYTES),
            ..Launch::new(self.program()?, self.cwd.clone(), self.env.clone(), abandoned)
        };

        if self.access != Access::Full {
            // CLIs leave sockets and error reports there, and the reports hold the conversation.
            let temporary = folders.scratch.join("tmp");
            os::private_folder(&temporary)?;
            launch.set("TMPDIR", temporary);
        }
        let driver = self.runner.prepare(self, folders, &mut launch)?;
        Ok((launch, driver))
    }

    /// Whether an agent that was started for this spec can serve `other` too.
    pub fn starts_like(&self, other: &Self) -> bool {
        (&self.family, &self.command, &self.args, &self.cwd)
            == (&other.family, &other.command, &other.args, &other.cwd)
            && (&self.env, &self.model, &self.mode) == (&other.env, &other.model, &other.mode)
            && (&self.mcp_servers, self.is_trusted) == (&other.mcp_servers, other.is_trusted)
    }
}

fn is_model_name(name: &str) -> bool {
    name.len() <= 256 && !name.starts_with('-') && !name.contains(char::is_control)
}
