//! Asking a tmux server about its panes.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::conversation::TmuxPane;
use crate::meta::Env;

/// A server that is stopped never answers.
const PATIENCE: Duration = Duration::from_secs(2);
/// A session's name may hold anything but a colon or a full stop, and a title anything at all.
const FORMAT: &str = "#{pane_id} #{window_id} #{pane_pid} \
    #{session_name}:#{window_index}.#{pane_index}:#{pane_title}";

pub(crate) struct Server<'a> {
    pub socket: PathBuf,
    /// For finding the `tmux` command.
    pub env: &'a Env,
}

#[derive(Debug, Clone)]
pub(crate) struct Pane {
    pub address: TmuxPane,
    /// Of the program that the pane was opened with.
    pub pid: u32,
    pub title: String,
}

impl<'a> Server<'a> {
    /// The server that a process with this environment runs in.
    pub fn around(env: &'a Env) -> Option<Self> {
        Some(Self { socket: Self::socket_in(env)?, env })
    }

    pub(super) fn socket_in(env: &Env) -> Option<PathBuf> {
        env.get("TMUX")?.rsplitn(3, ',').last().filter(|it| !it.is_empty()).map(PathBuf::from)
    }

    pub(super) fn panes(&self) -> Vec<Pane> {
        let listed = self.run(&["list-panes", "-a", "-F", FORMAT]).unwrap_or_default();
        listed.lines().filter_map(|line| self.pane(line)).collect()
    }

    /// The pane that the user is looking at, which a popup covers.
    pub(super) fn active_pane(&self) -> Option<Pane> {
        self.pane(self.run(&["display-message", "-p", FORMAT])?.lines().next()?)
    }

    /// What a tmux command prints, or `None` if it fails. Blocks.
    pub fn run(&self, args: &[&str]) -> Option<String> {
        self.feed(args, "").ok()
    }

    /// Like [`run`](Self::run), with text on its input, and with tmux's own words for a failure.
    pub fn feed(&self, args: &[&str], input: &str) -> io::Result<String> {
        let (mut output, both) = io::pipe()?;
        let mut command = Command::new("tmux");
        command.arg("-u").arg("-S").arg(&self.socket).args(args).env_clear().envs(self.env);
        let mut child =
            command.stdin(Stdio::piped()).stdout(both.try_clone()?).stderr(both).spawn()?;
        // It holds our copies of the pipe's writing end.
        drop(command);
        let (stdin, input, (send, printed)) =
            (child.stdin.take(), input.to_owned(), mpsc::channel());
        std::thread::spawn(move || {
            // If tmux has failed already, its own words say more than a broken pipe.
            let _ = stdin.map(|mut stdin| stdin.write_all(input.as_bytes()));
            let mut bytes = Vec::new();
            let _ = send.send(output.read_to_end(&mut bytes).map(|_| bytes));
        });
        let printed = printed.recv_timeout(PATIENCE).inspect_err(|_| drop(child.kill()));
        let status = child.wait()?;
        let printed = printed.map_err(|_| io::Error::other("tmux does not respond"))??;
        let printed = String::from_utf8_lossy(&printed);
        if status.success() { Ok(printed.into()) } else { Err(io::Error::other(printed.trim())) }
    }

    fn pane(&self, line: &str) -> Option<Pane> {
        let mut fields = line.splitn(4, ' ');
        let (pane, window) = (fields.next()?.into(), fields.next()?.into());
        let pid = fields.next()?.parse().ok()?;
        let mut rest = fields.next()?.splitn(3, ':');
        let place = format!("{}:{}", rest.next()?, rest.next()?);
        let address = TmuxPane { pane, window, place, socket: self.socket.clone() };
        Some(Pane { address, pid, title: rest.next()?.trim().into() })
    }
}
