//! Shell completion. The script calls btw for each word, so that it can offer what exists now.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate, Shell};

use super::{caller, text};
use crate::provider;

const VARIABLE: &str = "BTW_COMPLETE";
const MAX_SESSIONS: usize = 30;

/// If a completion script has started this process, answers it and exits.
pub(super) fn answer_shell(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

pub(super) fn print_script(shell: Shell) -> io::Result<()> {
    let called = std::env::args_os().next().unwrap_or("btw".into());
    let is_on_path = Path::new(&called).components().count() == 1;
    let program = if is_on_path { called.into() } else { std::path::absolute(called)? };
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&shell.to_string()).ok_or(io::ErrorKind::Unsupported)?;
    completer.write_registration(
        VARIABLE,
        "btw",
        "btw",
        &program.to_string_lossy(),
        &mut script,
    )?;
    writeln!(
        script,
        "# btw itself supplies the words: flags such as --follow-up, sessions, providers and models."
    )?;
    io::stdout().write_all(&script)
}

/// The running agents, then the conversations of this project. A path is completed as one.
pub(super) fn sessions(typed: &OsStr) -> Vec<CompletionCandidate> {
    use clap_complete::engine::{PathCompleter, ValueCompleter};
    let (Ok(caller), Some(start)) = (caller(), typed.to_str()) else { return Vec::new() };
    if start.contains('/') {
        return PathCompleter::file().complete(typed);
    }
    let finder = provider::finder(&caller.env);
    let mut found = finder.running();
    found.extend(finder.near(&caller.cwd).filter(|it| !it.live).take(MAX_SESSIONS));
    let offered = found.iter().filter(|it| it.id.starts_with(start)).map(|it| {
        let help = text::printable(&format!("{}, {}: {}", it.provider, it.status, it.label()));
        let short = text::short_id(it);
        let is_unique = found.iter().filter(|other| other.id.starts_with(&short)).count() == 1;
        let id = if is_unique && short.len() > start.len() { short } else { it.id.clone() };
        CompletionCandidate::new(text::printable(&id)).help(Some(help.into()))
    });
    offered.collect()
}

pub(super) fn providers() -> Vec<CompletionCandidate> {
    provider::runners().map(|runner| CompletionCandidate::new(runner.facts().name)).collect()
}

pub(super) fn models() -> Vec<CompletionCandidate> {
    let facts = provider::runners().map(crate::agent::Runner::facts);
    let models = facts.flat_map(|facts| facts.models.iter().map(|model| (*model, facts.name)));
    models.map(|(model, name)| CompletionCandidate::new(model).help(Some(name.into()))).collect()
}
