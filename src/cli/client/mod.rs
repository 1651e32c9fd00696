//! What the commands and the overlay share in asking: finding the conversation that is meant,
//! making the request, and getting it to a host.

pub(super) mod backend;
pub(super) mod everyone;
pub(super) mod fork;
pub(super) mod input;
pub(super) mod lines;
pub(super) mod printer;
pub(super) mod roster;
pub(super) mod subject;

use crate::host::question::Caller;
use crate::provider::ambient_env;
use crate::{Error, ErrorKind};

pub(super) fn caller() -> crate::Result<Caller> {
    let cwd = std::env::current_dir().map_err(|cause| {
        Error::new(
            ErrorKind::FolderMissing,
            format!("cannot use the current folder: {cause}. Change to another."),
        )
    })?;
    Ok(Caller { cwd, env: ambient_env()? })
}
