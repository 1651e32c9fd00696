//! What a Copilot CLI may do. Only another CLI can take its conversation over.

use super::Copilot;
use crate::agent::ceiling::{Ceiling, Evidence, Leeway};
use crate::agent::fork::Forker;
use crate::conversation::read::log;
use crate::json::{some_text, text};

const WITHHOLDING: [&str; 3] = ["--deny-tool", "--available-tools", "--excluded-tools"];

impl Forker for Copilot {
    fn reopen(&self, session: &str, _: Option<&crate::agent::Spec>) -> Vec<String> {
        vec![format!("--resume={session}")]
    }

    fn ceiling(&self, parent: &Evidence) -> Ceiling {
        let mode = log::find_last(parent.path, "Mode\"", |row| match text(&row["type"]) {
            _ if row["agentId"].is_string() => None,
            "session.mode_changed" => some_text(&row["data"]["newMode"]),
            "user.message" => some_text(&row["data"]["agentMode"]),
            _ => None,
        });
        let allows_all = log::find_last(parent.path, "session.permissions_changed", |row| {
            row["data"]["allowAllPermissions"].as_bool()
        });
        match mode.as_deref() {
            Some("plan") => Ceiling::at(Leeway::ReadOnly),
            _ if parent.has_flag(&WITHHOLDING) => Ceiling::default(),
            _ if allows_all == Some(true) => Ceiling::at(Leeway::Unbounded),
            _ => Ceiling::at(Leeway::Asks),
        }
    }
}
