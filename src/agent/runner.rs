//! What a provider tells btw about running its CLI.

use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::{Destination, Folders, Launch, Spec};
use crate::Result;

/// What is fixed about a CLI.
pub(crate) struct Facts {
    /// The provider's name, which is also its command.
    pub name: &'static str,
    /// The npm package that installs it.
    pub package: &'static str,
    /// The versions whose seal btw's own tests prove.
    pub proved: &'static [&'static str],
    /// The variable that names an account's folder.
    pub account_variable: &'static str,
    /// What to tell someone who is not signed in.
    pub sign_in: &'static str,
    /// Prefixes of the variables that pick an account, a gateway or a cloud.
    pub sign_in_variables: &'static [&'static str],
    /// Prefixes of the variables by which a running agent marks its children.
    pub session_variables: &'static [&'static str],
    /// Its permission modes. The first asks before it acts. None if btw runs no main turn of it.
    pub modes: &'static [&'static str],
    /// Aliases to offer in a menu of models.
    pub models: &'static [&'static str],
    /// Whether a side session can start as a fork of the chat.
    pub forks: bool,
}

impl Facts {
    pub fn is_harness(&self) -> bool {
        !self.modes.is_empty()
    }
}

/// What btw takes from a block's `cmd:args`. All else is dropped.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct PaneArgs {
    pub model: Option<String>,
    /// For main turns only.
    pub mode: Option<String>,
    /// Settings that pick where requests go, in the provider's own notation.
    pub routing: Vec<String>,
}

/// What keeps a side session from writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReadOnly {
    /// The agent's own mode.
    Mode,
    /// A policy that denies what the agent asks for.
    Policy,
}

/// How one CLI is started and talked to.
pub(crate) trait Runner: Sync {
    fn facts(&self) -> &'static Facts;

    fn read_args(&self, args: &[&str]) -> PaneArgs;

    /// The mode for a side session, if one is safe. Config says that it asks in `asking_modes`.
    fn read_only_mode(&self, spec: &Spec, asking_modes: &[String]) -> Option<(String, ReadOnly)>;

    /// Fills in `launch` for `spec`, writing any files that it needs. May block.
    fn prepare(
        &self,
        spec: &Spec,
        folders: &Folders,
        launch: &mut Launch,
    ) -> Result<Box<dyn Driver>>;

    /// A number that changes with the sign-in, or with a setting that a launch depends on.
    fn settings_stamp(&self, _spec: &Spec) -> u64 {
        0
    }

    /// Where a launch of `spec` would send its requests. Fails if the conversation's log, as
    /// [`Spec::route`] has it, says that they went elsewhere. May block.
    fn destination(&self, _spec: &Spec) -> Result<Destination> {
        Ok(Destination::default())
    }

    /// Whether the CLI asks before it applies a folder's settings. If it does not, to have run it
    /// in a folder is all the trust that a user can give.
    fn asks_for_trust(&self) -> bool {
        true
    }

    /// A driver with no CLI behind it, for the property tests and the fuzzer to feed.
    #[cfg(any(test, fuzzing))]
    fn bare_driver(&self, access: super::Access) -> Box<dyn Driver>;

    /// The frames in which the CLI would stream `deltas`, with any that repeat the whole.
    #[cfg(test)]
    fn streaming(&self, deltas: &[String]) -> Vec<serde_json::Value>;
}

/// Whether a variable helps this CLI reach its model, rather than describing an agent or a task.
pub(crate) fn is_sign_in_variable(facts: &Facts, name: &str) -> bool {
    const ANY_CLI: [&str; 5] = ["_API_KEY", "_BASE_URL", "_PROXY", "_CA_CERTS", "SSL_CERT_FILE"];
    let name = name.to_uppercase();
    facts.sign_in_variables.iter().any(|prefix| name.starts_with(prefix))
        || ANY_CLI.iter().any(|suffix| name.ends_with(suffix))
}
