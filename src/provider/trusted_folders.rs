//! `trustedFolders.json`, as Gemini CLI and Qwen Code keep it.

use std::path::Path;

use super::settings::read_json;
use crate::Result;

/// What the rules in `file` say of `folder`, if anything.
pub(super) fn verdict(file: &Path, folder: &Path) -> Result<Option<bool>> {
    let rules = read_json(file)?;
    let applying = rules.as_object().into_iter().flatten().filter(|&(path, level)| {
        let covered =
            if level == "TRUST_PARENT" { Path::new(path).parent() } else { Some(path.as_ref()) };
        covered.is_some_and(|covered| folder.starts_with(covered))
    });
    Ok(applying.max_by_key(|(path, _)| path.len()).map(|(_, level)| level != "DO_NOT_TRUST"))
}
