//! The list of the files that a conversation has changed.

use std::collections::{BTreeMap, HashSet};

use super::picks::{Piece, Side};

const HEADING: &str = "files changed by its edit tools (its commands may have changed others):";

/// A path, and where it is among the edits of an entry.
struct File<'a> {
    folder: &'a str,
    name: &'a str,
    entry: u32,
    start: usize,
}

/// The list for the entries of `branch`, in at most `room` bytes: with folders if they fit, else
/// names alone, else the newest names and a count.
pub(super) fn list(edits: &BTreeMap<u32, String>, branch: &[u32], room: usize) -> Vec<Piece> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for (&entry, paths) in branch.iter().rev().filter_map(|number| edits.get_key_value(number)) {
        let mut start = 0;
        for path in paths.split('\n') {
            let (folder, name) = path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1));
            files.extend(seen.insert(path).then_some(File { folder, name, entry, start }));
            start += path.len() + 1;
        }
    }
    let fits = |pieces: &Vec<Piece>| pieces.iter().map(Piece::len).sum::<usize>() <= room;
    let lists = [by_folder(&files), by_name(&files, room)];
    lists.into_iter().find(fits).filter(|_| !files.is_empty()).unwrap_or_default()
}

fn by_folder(files: &[File]) -> Vec<Piece> {
    let mut sorted: Vec<_> = files.iter().collect();
    sorted.sort_by_key(|file| (file.folder, file.name));
    let mut pieces = vec![Piece::Own(HEADING.into())];
    for folder in sorted.chunk_by(|a, b| a.folder == b.folder) {
        let File { entry, start, .. } = *folder[0];
        pieces.extend([
            Piece::Own("\n- ".into()),
            Piece::Quote(entry, Side::Edits, start, start + folder[0].folder.len()),
        ]);
        for (at, file) in folder.iter().enumerate() {
            pieces.extend((at > 0).then_some(Piece::Own(", ".into())));
            pieces.push(file.quote_name());
        }
        if folder.len() > 1 && !folder[0].folder.is_empty() {
            pieces.push(Piece::Own(" (all in that folder)".into()));
        }
    }
    pieces.push(Piece::Own("\n".into()));
    pieces
}

fn by_name(files: &[File], room: usize) -> Vec<Piece> {
    let more = |count: usize| if count == 0 { "\n".into() } else { format!(" and {count} more\n") };
    let mut left = room.saturating_sub(HEADING.len() + more(files.len()).len());
    let shown = files
        .iter()
        .take_while(|file| left.checked_sub(file.name.len() + 1).map(|it| left = it).is_some());
    let mut pieces = vec![Piece::Own(HEADING.into())];
    pieces.extend(shown.flat_map(|file| [Piece::Own(" ".into()), file.quote_name()]));
    pieces.push(Piece::Own(more(files.len() - pieces.len() / 2).into()));
    pieces
}

impl File<'_> {
    fn quote_name(&self) -> Piece {
        let start = self.start + self.folder.len();
        Piece::Quote(self.entry, Side::Edits, start, start + self.name.len())
    }
}
