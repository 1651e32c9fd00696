//! What a Gemini may do, and the flag that holds a fork to that.

use super::user_home;
use crate::agent::Spec;
use crate::agent::ceiling::{Ceiling, Evidence, Leeway, Limit, Modes};
use crate::conversation::read::log;
use crate::json::{items, some_text, text};
use crate::meta::env_path;
use crate::provider::args;
use crate::provider::settings::read_json;

pub(super) const MODES: Modes = &[
    ("plan", Leeway::ReadOnly),
    ("default", Leeway::Asks),
    ("autoEdit", Leeway::Edits),
    ("yolo", Leeway::Unbounded),
];

const SIGNS: [(&str, &str); 4] = [
    ("plan Shift+Tab", "plan"),
    ("Shift+Tab to accept edits", "default"),
    ("auto-accept edits Shift+Tab", "autoEdit"),
    ("YOLO Ctrl+Y", "yolo"),
];

/// Its log has no mode, and Shift-Tab and `/plan` leave no trace but on the screen.
pub(super) fn ceiling(parent: &Evidence) -> Ceiling {
    let is_headless = parent.has_flag(&["-p", "--prompt"]);
    let given = args::value(&parent.args, &["--approval-mode"]).map(|it| as_mode(&it));
    let mode = match parent.shown(12, &SIGNS) {
        _ if parent.has_flag(&["--policy", "--admin-policy"]) => None,
        Some(mode) => Some(mode),
        None if has_entered_plan_mode(parent) => Some("plan"),
        None if !is_headless => given.as_deref().filter(|it| *it == "plan"),
        None if parent.has_flag(&["-y", "--yolo"]) => Some("yolo"),
        None => given.as_deref(),
    };
    let is_confined = parent.has_flag(&["-s", "--sandbox"]) && mode.is_some_and(|it| it != "plan");
    Ceiling::of_mode(MODES, if is_confined { Some("default") } else { mode })
}

/// The flags of a fork in a terminal.
pub(super) fn flags(spec: &Spec, ceiling: &Ceiling) -> (Vec<String>, Option<Limit>) {
    let system = env_path(&spec.env, "GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    let system = system.unwrap_or("/etc/gemini-cli/settings.json".into());
    let own = [&spec.cwd, &user_home(&spec.env)].map(|it| it.join(".gemini/settings.json"));
    let mut files = [system].into_iter().chain(own).flat_map(|path| read_json(&path));
    let usual = files.find_map(|it| some_text(&it["general"]["defaultApprovalMode"]));
    let usual = as_mode(usual.as_deref().unwrap_or("default"));
    match ceiling.mode_among(MODES, &usual) {
        mode if mode == usual => (Vec::new(), None),
        mode => (
            vec![format!("--approval-mode={}", mode.replace("autoEdit", "auto_edit"))],
            Some(Limit::new(format!("in {mode} mode"), "Shift-Tab changes that")),
        ),
    }
}

fn as_mode(setting: &str) -> String {
    setting.replace("auto_edit", "autoEdit")
}

fn has_entered_plan_mode(parent: &Evidence) -> bool {
    let entered = log::find_last(parent.path, "_plan_mode", |row| {
        let mut done = items(&row["toolCalls"]).iter().rev().filter(|it| it["status"] == "success");
        done.find_map(|it| text(&it["name"]).strip_suffix("_plan_mode")).map(|it| it == "enter")
    });
    entered == Some(true)
}
