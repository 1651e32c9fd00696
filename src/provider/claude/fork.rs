//! A fork is a new log. Claude's own `--fork-session` could be given more only in its system
//! prompt, which is trusted and is not saved.

use std::io;

use serde_json::json;

use super::Claude;
use super::{account_folder, permission};
use crate::Result;
use crate::agent::Spec;
use crate::agent::ceiling::{Ceiling, Evidence, Modes};
use crate::agent::fork::{Fork, Forked, Forker, write_log};
use crate::conversation::read::{Extent, log};
use crate::event::new_id;

/// Claude shortens a longer name for a folder in a way of its own, so it is given the log's path.
const MAX_SLUG_CHARS: usize = 200;

impl Forker for Claude {
    fn reopen(&self, session: &str, spec: Option<&Spec>) -> Vec<String> {
        let routing = spec.iter().flat_map(|it| it.args.iter().cloned());
        ["--resume".into(), session.into()].into_iter().chain(routing).collect()
    }

    fn modes(&self) -> Modes {
        permission::MODES
    }

    fn ceiling(&self, parent: &Evidence) -> Ceiling {
        permission::ceiling(parent)
    }

    fn fork(&self, spec: &Spec, fork: &Fork) -> Result<Forked> {
        let forked = Forked { routing: spec.args.clone(), ..write(spec, fork)? };
        Ok(forked.held_by(permission::flags(spec, &fork.ceiling)))
    }
}

fn write(spec: &Spec, fork: &Fork) -> Result<Forked> {
    let (session, cwd) = (new_id(), spec.cwd.display().to_string());
    let slug = cwd
        .encode_utf16()
        .map(|unit| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-'));
    let slug: String = slug.take(MAX_SLUG_CHARS).collect();
    let path = account_folder(&spec.env).join(format!("projects/{slug}/{session}.jsonl"));
    write_log(&path, |put| {
        let mut last = None;
        if let Some(parent) = &fork.parent {
            let mut written = Ok(());
            log::rows(&parent.path, Extent::All, |row| {
                // The other rows hold the parent's name, queue, modes and requests.
                let Some(mut row) = message_row(row) else { return true };
                row["sessionId"] = session.as_str().into();
                written = put(&row);
                last = (row["uuid"] == *parent.checkpoint).then(|| parent.checkpoint.clone());
                written.is_ok() && last.is_none()
            })?;
            written?;
            last.as_ref().ok_or_else(|| io::Error::other("the parent's log has changed"))?;
        }
        for message in &fork.messages {
            let (role, id) = (if message.is_users { "user" } else { "assistant" }, new_id());
            put(&json!({
                "type": role,
                "uuid": id,
                "parentUuid": last.replace(id.clone()),
                "sessionId": session,
                "cwd": cwd,
                "isSidechain": false,
                "timestamp": log::timestamp(),
                "message": {"role": role, "content": [{"type": "text", "text": message.text}]},
            }))?;
        }
        put(&json!({"type": "custom-title", "customTitle": fork.name, "sessionId": session}))
    })?;
    let opened = Forked::opened_by("--resume", path.display().to_string());
    Ok(Forked { session, log: Some(path), ..opened })
}

fn message_row(row: &str) -> Option<serde_json::Value> {
    let mut fields: serde_json::Map<_, _> = serde_json::from_str(row).ok()?;
    fields.remove("permissionMode");
    fields.contains_key("uuid").then(|| fields.into())
}
