//! Copying, with a true account of it.

use std::io;

use crossterm::clipboard::CopyToClipboard;
use crossterm::execute;

use crate::Env;
use crate::cli::text::printable;
use crate::cli::tmux::Tmux;

/// Returns what to tell the user.
pub(super) async fn copy(env: &Env, text: &str) -> String {
    let text = printable(text);
    let outcome = match Tmux::around(env) {
        Some(tmux) => tmux.copy(&text).await.map(|()| "Copied to tmux's buffer."),
        // It works over SSH, but a terminal does not say whether it obeys.
        None => execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
            .map(|()| "Copied, if this terminal allows it (OSC 52).")
            .map_err(Into::into),
    };
    outcome.map_or_else(|error| format!("Nothing was copied: {error:#}."), String::from)
}
