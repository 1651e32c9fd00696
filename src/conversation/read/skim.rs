//! The least of a log that a line in a list needs: its last rows, and a few marked ones before them.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use memchr::{memchr, memmem, memrchr};

pub(super) const TAIL_BYTES: u64 = 5 << 10;
const BLOCK_BYTES: u64 = 64 << 10;

/// Text that only rows of one kind hold, and how far from a log's end it is looked for.
pub(crate) type Mark = (&'static str, u64);

/// The last row with each of `marks`, and then the whole rows of the tail, all in their order.
pub(super) fn rows(file: &File, marks: &[Mark]) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let (mut marks, mut kept, mut block, mut end) =
        (marks.to_vec(), Vec::new(), Vec::new(), length);
    loop {
        let start = end.saturating_sub(BLOCK_BYTES);
        block.resize((end - start).try_into().map_err(io::Error::other)?, 0);
        file.read_exact_at(&mut block, start)?;
        let row_after =
            |at: usize| memchr(b'\n', &block[at..]).map_or(block.len(), |it| at + it + 1);
        let (first, mut last) = (if start == 0 { 0 } else { row_after(0) }, block.len());
        if end == length {
            let tail = TAIL_BYTES.try_into().map_err(io::Error::other)?;
            last = last.checked_sub(tail).map_or(0, row_after);
            kept.push((start + last as u64, block[last..].to_vec()));
        }
        let rows = &block[first.min(last)..last];
        marks.retain(|(mark, reach)| {
            let Some(at) = memmem::find_iter(rows, mark).last() else {
                return length - start < *reach;
            };
            let from = memrchr(b'\n', &rows[..at]).map_or(0, |it| it + 1) + first;
            kept.push((start + from as u64, block[from..row_after(from)].to_vec()));
            false
        });
        if marks.is_empty() || start == 0 {
            kept.sort_unstable();
            kept.dedup();
            return Ok(kept.into_iter().map(|it| it.1).collect::<Vec<_>>().concat());
        }
        // The next block ends with the row that this one has cut, unless that fills it.
        end = if first == block.len() { start } else { start + first as u64 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_last_marked_row_wherever_a_block_ends() {
        let log = tempfile::NamedTempFile::new().unwrap();
        for after in (65_500..65_550).chain([6000, 300_000]) {
            std::fs::write(&log, format!("far\nmark 1\nmark 2\n{}\nend\n", "x".repeat(after)))
                .unwrap();
            let kept = rows(log.as_file(), &[("mark", 1 << 20), ("absent", 0)]).unwrap();
            assert_eq!(String::from_utf8(kept).unwrap(), "mark 2\nend\n");
        }
    }
}
