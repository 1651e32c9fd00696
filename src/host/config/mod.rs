//! What the host is set up with: its folders, `config.toml`, and what that makes of a block.

mod file;
mod harness;
mod home;
mod identity;
mod policy;
mod setup;

pub(crate) use self::file::Config;
pub(crate) use self::file::Occasion;
pub(crate) use self::home::{DATABASE, Home};
pub(crate) use self::policy::Policy;
pub(crate) use self::setup::Setup;
