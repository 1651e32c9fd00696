//! What proofs have found of each version of a CLI. Nothing sealed is launched on one that failed.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Launch, ask_cli};
use crate::{Error, ErrorKind, Reason, Result, os};

/// Lists the versions of `provider` that were found sealed, or those that were not.
fn record_of(data: &Path, provider: &str, sealed: bool) -> PathBuf {
    data.join(if sealed { "sealed" } else { "unsealed" }).join(provider)
}

/// The version of the CLI that `launch` runs. Call it from a blocking task.
pub(crate) fn version(launch: &Launch) -> Result<String> {
    let printed = ask_cli(launch, &["--version"])?;
    let number =
        printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(number.unwrap_or("unknown").into())
}

pub(crate) fn record(data: &Path, provider: &str, version: &str, sealed: bool) -> Result<()> {
    for list in [true, false] {
        let path = record_of(data, provider, list);
        let listed = fs::read_to_string(&path).unwrap_or_default();
        let others = listed.lines().filter(|line| *line != version);
        let listed: Vec<_> = others.chain((list == sealed).then_some(version)).collect();
        match (listed.is_empty(), path.exists()) {
            (false, _) => os::write_private(&path, listed.join("\n").as_bytes())?,
            (true, true) => fs::remove_file(&path).map_err(|cause| Error::storage(&path, cause))?,
            (true, false) => {}
        }
    }
    Ok(())
}

/// Whether a proof here found that `version` is `sealed`, or found that it is not.
pub(crate) fn was_found(data: &Path, provider: &str, version: &str, sealed: bool) -> bool {
    let listed = fs::read_to_string(record_of(data, provider, sealed));
    listed.is_ok_and(|listed| listed.lines().any(|line| line == version))
}

/// Changes with every ban, so that a spare from before it is not used.
pub(crate) fn stamp(data: &Path, provider: &str) -> u64 {
    os::stamp([record_of(data, provider, false)])
}

/// Refuses a version that has failed. Only then does it cost a start of the CLI.
pub(crate) fn check(data: &Path, provider: &str, launch: &Launch) -> Result<()> {
    if !record_of(data, provider, false).exists() {
        return Ok(());
    }
    let version = version(launch)?;
    if was_found(data, provider, &version, false) { Err(ban(provider, &version)) } else { Ok(()) }
}

pub(crate) fn ban(provider: &str, version: &str) -> Error {
    let message = format!(
        "the proof of `btw doctor` found that {provider} {version} is not sealed, so btw will not \
         use it. Change its version or update btw, then run `btw doctor` again."
    );
    Error::new(ErrorKind::CliUnsupported, message).because(Reason::Unsealed)
}
