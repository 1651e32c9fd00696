//! Calling the user: on the desktop, in the terminal, or by a command of theirs. None of it holds
//! up the watch, and an agent's text stays text in all of it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::Agent;
use crate::cli::draw::{board, recap, text};
use crate::host::config::Occasion;
use crate::{Env, terminal};

/// With so many of the user's commands still running, the next waits for its turn.
const MAX_COMMANDS: usize = 32;
const MAX_BODY_CHARS: usize = 240;

/// What the watch shows on standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::cli) enum Display {
    Board,
    Json,
    Nothing,
}

pub(in crate::cli) struct Notifier {
    /// The occasions that raise a notification.
    occasions: Vec<Occasion>,
    command: Option<String>,
    display: Display,
    env: Env,
    commands: Arc<Semaphore>,
}

impl Notifier {
    pub fn new(
        occasions: Vec<Occasion>,
        command: Option<String>,
        display: Display,
        env: &Env,
    ) -> Self {
        Self {
            occasions,
            command,
            display,
            env: env.clone(),
            commands: Semaphore::new(MAX_COMMANDS).into(),
        }
    }

    pub(super) fn call(&self, occasion: Occasion, agent: &Agent) {
        if self.display == Display::Board {
            print("\x07");
        }
        if let Some(command) = &self.command {
            self.run(command, occasion, agent);
        }
        if self.display != Display::Json && self.occasions.contains(&occasion) {
            let ((title, body), env) = (words(occasion, agent), self.env.clone());
            tokio::task::spawn_blocking(move || {
                if !(has_desktop(&env) && on_desktop(&title, &body)) && io::stdout().is_terminal() {
                    let sequence = |name: Option<&str>| sequence(&title, &body, name, &env);
                    print(
                        &terminal::around(&env)
                            .map_or_else(|| sequence(None), |it| it.pass_through(&sequence)),
                    );
                }
            });
        }
    }

    fn run(&self, line: &str, occasion: Occasion, Agent { conversation, .. }: &Agent) {
        let name = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let variables = [
            ("BTW_ID", conversation.id.clone()),
            ("BTW_STATE", name(serde_json::json!(conversation.status.state))),
            ("BTW_EVENT", name(serde_json::json!(occasion))),
            ("BTW_NAME", conversation.name.as_deref().unwrap_or(conversation.label()).into()),
            ("BTW_TITLE", conversation.title.clone()),
            ("BTW_DOING", conversation.status.doing.clone().unwrap_or_default()),
        ];
        let mut command = tokio::process::Command::new("/bin/sh");
        // No variable can hold a NUL.
        command
            .args(["-c", line])
            .envs(variables.map(|(name, value)| (name, value.replace('\0', ""))))
            .stdin(Stdio::null());
        // Its output must not spoil the watch's.
        match self.display {
            Display::Board => _ = command.stdout(Stdio::null()).stderr(Stdio::null()),
            Display::Json => _ = command.stdout(io::stderr()),
            Display::Nothing => {}
        }
        let (commands, has_board) = (Arc::clone(&self.commands), self.display == Display::Board);
        tokio::spawn(async move {
            let _turn = commands.acquire().await;
            match command.status().await {
                Ok(status) if status.success() => {}
                _ if has_board => {}
                Ok(status) => tracing::warn!("the command of --exec has failed: {status}"),
                Err(cause) => tracing::warn!("cannot run the command of --exec: {cause}"),
            }
        });
    }
}

/// A title and a body, each one line with no control character.
fn words(occasion: Occasion, Agent { conversation, outline }: &Agent) -> (String, String) {
    let (what, is_about_its_step) = match occasion {
        Occasion::Waiting => ("needs you", true),
        Occasion::Failed => ("has failed", true),
        Occasion::Died => ("died in mid-turn", true),
        Occasion::Finished => ("has finished", false),
    };
    let body = outline
        .filter(|_| !is_about_its_step)
        .map_or_else(|| board::doing(conversation), recap::outline);
    let line = |said: &str| {
        text::printable(said).replace(['\n', '\t'], " ").chars().take(MAX_BODY_CHARS).collect()
    };
    (line(&format!("{} {what}: {}", conversation.provider, conversation.label())), line(&body))
}

/// Over SSH there may be a bus, but nobody at its screen.
fn has_desktop(env: &Env) -> bool {
    let has_bus = env.contains_key("DBUS_SESSION_BUS_ADDRESS")
        || env.get("XDG_RUNTIME_DIR").is_some_and(|it| Path::new(it).join("bus").exists());
    (cfg!(target_os = "macos") || has_bus)
        && !env.contains_key("SSH_CONNECTION")
        && !env.contains_key("SSH_TTY")
}

fn on_desktop(title: &str, body: &str) -> bool {
    // Outside macOS the body is markup.
    let body = if cfg!(target_os = "macos") {
        body.into()
    } else {
        body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    };
    notify_rust::Notification::new().appname("btw").summary(title).body(&body).show().is_ok()
}

/// The one sequence that this terminal shows. `name` is its `TERM`, if that is not btw's own.
fn sequence(title: &str, body: &str, name: Option<&str>, env: &Env) -> String {
    let name = name.or(env.get("TERM").map(String::as_str)).unwrap_or_default();
    if name.contains("kitty") || env.contains_key("KITTY_WINDOW_ID") {
        format!("\x1b]99;;{title}: {body}\x1b\\")
    } else if name.starts_with("foot")
        || name.starts_with("rxvt")
        || env.contains_key("VTE_VERSION")
    {
        format!("\x1b]777;notify;{};{}\x1b\\", title.replace(';', ","), body.replace(';', ","))
    } else {
        format!("\x1b]9;{title}: {body}\x1b\\")
    }
}

fn print(sequence: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(sequence.as_bytes()).and_then(|()| stdout.flush());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::{Conversation, Status};

    #[test]
    fn an_agents_text_cannot_end_the_sequence() {
        let hostile = "a;\x07\x1b\\\u{9c}\x1b]0;owned\n";
        let status = Status { doing: Some(hostile.into()), ..Status::default() };
        let conversation =
            Conversation { title: hostile.into(), status, ..Conversation::default() };
        let (title, body) = words(Occasion::Waiting, &Agent { conversation, outline: None });
        for name in ["xterm", "xterm-kitty", "foot"] {
            let sequence = sequence(&title, &body, Some(name), &Env::new());
            assert_eq!(sequence.matches(char::is_control).collect::<String>(), "\x1b\x1b");
        }
    }
}
