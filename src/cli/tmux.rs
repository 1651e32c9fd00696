//! What btw has tmux do. Every function blocks.

use std::fmt::Write;
use std::io;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr, ttyname};

use crate::conversation::find::tmux::Server;
use crate::event::new_id;

/// Prefixes of the variables that tmux sets anew for each pane.
const PANES_OWN: [&str; 3] = ["TMUX", "TERM", "PWD"];
/// Its arguments are a folder, a notice and a command.
const OPENER: &str = r#"cd "$1" && printf '%s\n' "$2" && shift 2 && exec "$@""#;

/// Fills tmux's paste buffer. tmux also offers the text to the terminal's clipboard, which a
/// program in a popup cannot reach by itself.
pub(super) fn copy(server: &Server<'_>, text: &str) -> io::Result<()> {
    server.feed(&["load-buffer", "-w", "-"], text).map(drop)
}

/// Pastes into a pane as a terminal would: marked as a paste, and with no line break as Enter.
pub(super) fn paste(server: &Server<'_>, pane: &str, text: &str) -> io::Result<()> {
    let buffer = format!("btw-{}", new_id());
    server.feed(&["load-buffer", "-b", &buffer, "-"], text)?;
    // In a mode, such as copy mode, tmux leaves the marks out. One command line lets no key between.
    let leave_modes = ["copy-mode", "-q", "-t", pane, ";"];
    let paste = ["paste-buffer", "-d", "-p", "-r", "-b", &buffer, "-t", pane];
    server.feed(&[&leave_modes[..], &paste].concat(), "").map(drop)
}

/// Whether a program takes a pane's keys as they come, as one that shows an input does.
pub(super) fn reads_keys(server: &Server<'_>, pane: &str) -> bool {
    // tmux drops a paste into a pane whose input is turned off, and reports no failure.
    let format = "#{?pane_input_off,,#{pane_tty}}";
    let tty = server.run(&["display-message", "-p", "-t", pane, format]).unwrap_or_default();
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let modes = rustix::fs::open(tty.trim_end(), flags, Mode::empty()).and_then(tcgetattr);
    modes.is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

/// Whether this process's terminal is a pane. A popup's is not.
pub(super) fn is_in_pane(server: &Server<'_>) -> bool {
    let own = ttyname(io::stdin(), Vec::new());
    let panes = server.run(&["list-panes", "-a", "-F", "#{pane_tty}"]).unwrap_or_default();
    own.is_ok_and(|own| panes.lines().any(|tty| tty.as_bytes() == own.as_bytes()))
}

/// Runs `command` in a new pane next to the pane `beside`, or else in a new window.
pub(super) fn open_pane(
    server: &Server<'_>,
    beside: Option<&str>,
    command: &Command,
    notice: &str,
) -> io::Result<()> {
    let variables =
        command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
    let variables =
        variables.filter(|(name, _)| !PANES_OWN.iter().any(|own| name.starts_with(own)));
    let mut words: Vec<_> =
        variables.flat_map(|(name, value)| ["-e".into(), format!("{name}={value}")]).collect();
    let folder = command.get_current_dir().map_or(".".into(), |it| it.to_string_lossy());
    words.extend(["/bin/sh", "-c", OPENER, "sh", &folder, notice].map(String::from));
    let program = [command.get_program()].into_iter().chain(command.get_args());
    words.extend(program.map(|word| word.to_string_lossy().into()));
    let words: String = words.iter().map(|word| quoted(word)).collect();
    // As a script, since other users could read the keys in a command line.
    let run = |script: String| server.feed(&["source-file", "-"], &(script + "\n"));
    let target = beside.map(|pane| format!(" -t{}", quoted(pane))).unwrap_or_default();
    run(format!("split-window -h{target}{words}"))
        .or_else(|_| run(format!("new-window{words}")))?;
    // The CLI may clear its screen, and the notice with it.
    let _ = run(format!(
        "display-message -d 6000{}",
        quoted(&notice.replace('#', "##").replace('%', "%%"))
    ));
    Ok(())
}

/// A space, and `word` in a form in which nothing means anything to tmux's parser.
fn quoted(word: &str) -> String {
    let mut quoted = String::from(" \"");
    for byte in word.bytes() {
        let _ = match byte {
            _ if byte.is_ascii_alphanumeric() => quoted.write_char(byte.into()),
            _ => write!(quoted, "\\{byte:03o}"),
        };
    }
    quoted + "\""
}
