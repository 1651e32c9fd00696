//! Versions of a CLI that `btw doctor` found unsealed. Nothing sealed is launched on them.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Launch, ask_cli};
use crate::{Error, ErrorKind, Result, os};

fn record_of(data: &Path, provider: &str) -> PathBuf {
    data.join("unsealed").join(provider)
}

/// The version of the CLI that `launch` runs. Call it from a blocking task.
pub(crate) fn version(launch: &Launch) -> Result<String> {
    let printed = ask_cli(launch, &["--version"])?;
    let number =
        printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(number.unwrap_or("unknown").into())
}

pub(crate) fn record(data: &Path, provider: &str, version: &str, sealed: bool) -> Result<()> {
    let path = record_of(data, provider);
    let failed = fs::read_to_string(&path).unwrap_or_default();
    let others = failed.lines().filter(|line| *line != version);
    let failed: Vec<_> = others.chain((!sealed).then_some(version)).collect();
    match (failed.is_empty(), path.exists()) {
        (false, _) => os::write_private(&path, failed.join("\n").as_bytes()),
        (true, true) => fs::remove_file(&path).map_err(|cause| Error::storage(&path, cause)),
        (true, false) => Ok(()),
    }
}

/// Changes with every verdict, so that a spare from before it is not used.
pub(crate) fn stamp(data: &Path, provider: &str) -> u64 {
    os::stamp([record_of(data, provider)])
}

/// Refuses a version that has failed. Only then does it cost a start of the CLI.
pub(crate) fn check(data: &Path, provider: &str, launch: &Launch) -> Result<()> {
    let Ok(failed) = fs::read_to_string(record_of(data, provider)) else { return Ok(()) };
    let version = version(launch)?;
    if failed.lines().any(|line| line == version) {
        let message = format!(
            "`btw doctor` found that {provider} {version} is not sealed, so btw will not use it. \
             Change its version or update btw, then run `btw doctor` again."
        );
        return Err(Error::new(ErrorKind::CliUnsupported, message));
    }
    Ok(())
}
