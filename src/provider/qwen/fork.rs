//! What a Qwen Code may do, which only its screen tells. Only another CLI can take it over.

use super::Qwen;
use crate::agent::ceiling::{Ceiling, Evidence, Leeway};
use crate::agent::fork::Forker;

const SIGNS: [(&str, Leeway); 5] = [
    ("plan mode", Leeway::ReadOnly),
    ("⏸ Ask permissions", Leeway::Asks),
    ("auto-accept edits", Leeway::Edits),
    ("Auto mode", Leeway::Edits),
    ("YOLO mode", Leeway::Unbounded),
];

impl Forker for Qwen {
    fn ceiling(&self, parent: &Evidence) -> Ceiling {
        let withholds = parent.has_flag(&["--exclude-tools", "--core-tools"]);
        parent.shown(2, &SIGNS).filter(|_| !withholds).map(Ceiling::at).unwrap_or_default()
    }
}
