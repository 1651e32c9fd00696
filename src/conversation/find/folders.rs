//! The folders whose conversations belong to the project that a user is in.

use std::fs;
use std::path::{Path, PathBuf};

use crate::conversation::read::log;
use crate::meta::{Env, in_home};
use crate::os;

/// Those folders, each with its distance from `cwd`: `cwd` and its ancestors up to the
/// repository's root, or else up to just below the home, and then the repository's worktrees.
pub(super) fn around(env: &Env, cwd: &Path) -> Vec<(PathBuf, usize)> {
    let home = in_home(env, "");
    let mut folders = Vec::new();
    for (distance, folder) in cwd.ancestors().enumerate() {
        if distance > 0 && home.starts_with(folder) {
            break;
        }
        folders.push((folder.to_owned(), distance));
        let git = folder.join(".git");
        if os::is_repository(folder) {
            // An agent that was started in the main worktree may have moved to any other, so from
            // there they are all as near.
            let distance = distance + usize::from(git.is_file());
            let others = worktrees(&git).into_iter().filter(|other| other != folder);
            folders.extend(others.map(|other| (other, distance)));
            break;
        }
    }
    folders
}

/// Read from git's own files, which is quicker than running it and needs no git.
fn worktrees(git: &Path) -> Vec<PathBuf> {
    let follow = |file: &Path| {
        let target = file.is_file().then(|| fs::read_to_string(file).ok())??;
        file.parent()?.join(target.trim().trim_start_matches("gitdir: ")).canonicalize().ok()
    };
    let common = follow(git).and_then(|own| follow(&own.join("commondir"))).unwrap_or(git.into());
    let linked =
        log::children(common.join("worktrees")).filter_map(|it| follow(&it.join("gitdir")));
    let main = common.ends_with(".git").then(|| common.clone());
    main.into_iter().chain(linked).filter_map(|git| Some(git.parent()?.to_owned())).collect()
}
