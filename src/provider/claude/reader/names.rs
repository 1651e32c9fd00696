//! How Claude names the folders and files of its logs.

use std::path::Path;

use crate::conversation::read::log;

/// Claude cuts a longer slug here and adds a hash.
const MAX_SLUG_BYTES: usize = 200;
pub(super) const SUBAGENT_PREFIX: &str = "agent-";

pub(super) fn slug(folder: &Path) -> String {
    let units = folder.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let keep =
        |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    units.into_iter().map(keep).take(MAX_SLUG_BYTES).collect()
}

pub(super) fn has_slug(project: &Path, slug: &str) -> bool {
    let name = log::stem(project);
    name == slug || (slug.len() == MAX_SLUG_BYTES && name.starts_with(slug))
}
