//! The sole right to run a pane, among the btw processes that share a data folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::host::owner::lease_file;
use crate::{Error, ErrorKind, Result, os};

pub(super) struct Lease {
    file: File,
    path: PathBuf,
}

impl Lease {
    /// Whoever looks whether a lease is held holds it for a moment.
    const LOOK_PATIENCE: Duration = Duration::from_millis(30);

    pub fn take(data: &Path, pane: &str) -> Result<Self> {
        let path = lease_file(data, pane);
        os::private_folder(path.parent().unwrap_or(data))?;
        let file = File::create(&path).map_err(|cause| Error::storage(&path, cause))?;
        if os::lock_within(&file, Self::LOOK_PATIENCE)
            .map_err(|cause| Error::storage(&path, cause))?
        {
            return Ok(Self { file, path });
        }
        let message =
            "another btw process holds the lease on this pane. Use it there, or stop that process.";
        Err(Error::new(ErrorKind::Busy, message))
    }

    /// Gives the lease up for good, once its pane is deleted.
    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).map_err(|cause| Error::storage(&self.path, cause))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Closing is not enough: a child that is being spawned holds a copy for a moment.
        let _ = self.file.unlock();
    }
}
