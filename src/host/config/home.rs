//! Where btw keeps its files.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::meta::{ambient_env, env_path, garbled, is_garbled};
use crate::{Error, ErrorKind, Result, provider};

/// Its name in the data folder.
pub(crate) const DATABASE: &str = "btw.sqlite";
const PLACES: [&str; 4] = ["BTW_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];

#[derive(Debug, Clone)]
pub(crate) struct Home {
    pub data: PathBuf,
    pub config_file: PathBuf,
}

impl Home {
    /// `BTW_HOME`, or else the platform's usual folders.
    pub fn find() -> Result<Self> {
        let env = ambient_env();
        // With one of these misread, another config or another account's logs would be used.
        let accounts = provider::runners().map(|runner| runner.facts().account_variable);
        let mut places = PLACES.into_iter().chain(accounts);
        if let Some(name) = places.find(|name| env.get(*name).is_some_and(|it| is_garbled(it))) {
            return Err(garbled(name));
        }
        if let Some(folder) = env_path(&env, "BTW_HOME") {
            return Self::at(&folder);
        }
        let usual = etcetera::choose_base_strategy().map_err(|_| {
            Error::new(ErrorKind::Config, "cannot find your home folder. Set HOME or BTW_HOME.")
        })?;
        let config_file = usual.config_dir().join("btw/config.toml");
        Ok(Self { data: usual.data_dir().join("btw"), config_file })
    }

    /// Data and config together in `folder`.
    pub fn at(folder: &Path) -> Result<Self> {
        let data = std::path::absolute(folder).map_err(|cause| Error::storage(folder, cause))?;
        Ok(Self { config_file: data.join("config.toml"), data })
    }
}
