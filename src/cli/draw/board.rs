//! The board of conversations, which `btw status` prints and the overlay picks from.

use std::io::{self, Write};
use std::path::Path;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{HighlightSpacing, List, ListState};

use crate::cli::draw::table;
use crate::clock::now_ms;
use crate::conversation::find::tmux::Server;
use crate::conversation::{Conversation, ConversationId, Need, State, duration};
use crate::error::blocking;
use crate::meta::{Env, in_home};

pub(in crate::cli) const HEADING: [&str; 7] =
    ["STATE", "FOR", "AGENT", "NAME", "FOLDER", "TMUX", "DOING"];
const POINTER: &str = "› ";

pub(in crate::cli) struct Board {
    running: Vec<Conversation>,
    /// Listed below the running ones, and never looked at again.
    ended: Vec<Conversation>,
    /// Only rows that hold this text are shown.
    filter: String,
    /// A block's id, so that the selection stays with its row when the order changes.
    selected: Option<ConversationId>,
    env: Env,
}

impl Board {
    pub fn new(running: Vec<Conversation>, ended: Vec<Conversation>, env: &Env) -> Self {
        let mut board =
            Self { running, ended, filter: String::new(), selected: None, env: env.clone() };
        board.step(0);
        board
    }

    /// Rings the terminal's bell if an agent has started to wait, has failed or has finished.
    pub fn update(&mut self, running: Vec<Conversation>) {
        if is_news(&self.running, &running) {
            let _ = io::stdout().write_all(b"\x07").and_then(|()| io::stdout().flush());
        }
        self.running = running;
        self.step(0);
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.trim().to_lowercase();
        self.step(0);
    }

    pub fn select(&mut self, block: ConversationId) {
        self.selected = Some(block);
        self.step(0);
    }

    pub fn step(&mut self, by: isize) {
        let shown = self.shown();
        let at = self.place(&shown).map_or(0, |at| at.saturating_add_signed(by));
        self.selected = shown.get(at).or(shown.last()).map(|it| it.block());
    }

    pub fn selected(&self) -> Option<&Conversation> {
        let shown = self.shown();
        self.place(&shown).map(|at| shown[at])
    }

    /// Shows the selected agent's tmux pane, or says why it cannot.
    pub fn jump(&self) -> impl Future<Output = Result<(), String>> + use<> {
        let (address, env) = (self.selected().and_then(|it| it.tmux.clone()), self.env.clone());
        let jumped = blocking(move || {
            let Some(address) = address else {
                return Ok(Err("That agent is not in a tmux pane.".into()));
            };
            let is_inside = Server::around(&env).is_some_and(|it| it.socket == address.socket);
            let (server, pane) = (Server { socket: address.socket, env: &env }, &*address.pane);
            let selected =
                server.run(&["select-window", "-t", pane, ";", "select-pane", "-t", pane]);
            Ok(match selected {
                None => Err("tmux no longer has that pane.".into()),
                Some(_) if !is_inside => Err(format!(
                    "It is selected. To see it: tmux -S {} attach -t {pane}",
                    server.socket.display()
                )),
                Some(_) => {
                    // This fails only if no client is attached, and then nobody is looking.
                    server.run(&["switch-client", "-t", pane]);
                    Ok(())
                }
            })
        });
        async { jumped.await.map_err(|error| error.message)? }
    }

    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect) {
        let [head, body] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let (shown, width) = (self.shown(), usize::from(area.width).saturating_sub(2));
        if shown.is_empty() {
            let why =
                if self.filter.is_empty() { "No agent is running." } else { "Nothing matches." };
            return frame.render_widget(why.dim(), head);
        }
        let mut rows = table::lay_out(HEADING, shown.iter().map(|it| row(it, &self.env)), width);
        frame.render_widget(format!("  {}", rows.remove(0).concat()).dim(), head);
        let lines = rows.into_iter().zip(&shown).map(|(cells, conversation)| {
            let mut spans = cells.map(Span::from);
            spans[0].style = style(conversation.status.state);
            Line::from(spans.to_vec())
        });
        let list =
            List::new(lines).highlight_symbol(POINTER).highlight_spacing(HighlightSpacing::Always);
        let mut state = ListState::default().with_selected(self.place(&shown));
        frame.render_stateful_widget(list.highlight_style(Style::new().bold()), body, &mut state);
    }

    fn shown(&self) -> Vec<&Conversation> {
        let is_running = |it: &Conversation| self.running.iter().any(|other| other.id == it.id);
        let all = self.running.iter().chain(self.ended.iter().filter(|it| !is_running(it)));
        all.filter(|it| row(it, &self.env).join(" ").to_lowercase().contains(&self.filter))
            .collect()
    }

    fn place(&self, shown: &[&Conversation]) -> Option<usize> {
        shown.iter().position(|it| Some(it.block()) == self.selected)
    }
}

pub(in crate::cli) fn row(conversation: &Conversation, env: &Env) -> [String; 7] {
    let Conversation { status, provider, folder, tmux, .. } = conversation;
    let home = in_home(env, "");
    let folder = folder.as_deref().map(|folder| match folder.strip_prefix(&home) {
        Ok(rest) if home != Path::new("/") => Path::new("~").join(rest).display().to_string(),
        _ => folder.display().to_string(),
    });
    let need = match status.waiting_for {
        Some(Need::Approval) => "approve: ",
        Some(Need::Answer) => "answer: ",
        _ => "",
    };
    [
        // The picker offers asking about nothing as a row with no id.
        if conversation.id.is_empty() { String::new() } else { status.to_string() },
        status.since_ms.map(|ms| duration(now_ms().saturating_sub(ms))).unwrap_or_default(),
        provider.clone(),
        conversation.label().into(),
        folder.unwrap_or_default(),
        tmux.as_ref()
            .map_or(if conversation.hosted { "(hosted)" } else { "" }, |it| &it.place)
            .into(),
        format!("{need}{}", status.doing.as_deref().unwrap_or_default()),
    ]
}

pub(in crate::cli) fn style(state: State) -> Style {
    match state {
        State::Waiting => Style::new().fg(Color::Yellow).bold(),
        State::Failed => Style::new().fg(Color::Red).bold(),
        State::Working => Style::new().fg(Color::Green),
        State::Idle => Style::new(),
        State::Ended => Style::new().dim(),
    }
}

fn is_news(before: &[Conversation], now: &[Conversation]) -> bool {
    // One that runs without a terminal finishes by ending.
    let has_left = |it: &Conversation| {
        it.status.state == State::Working && now.iter().all(|other| other.id != it.id)
    };
    let has_changed = |it: &Conversation| {
        let step = (it.status.state, &it.status.doing);
        match before.iter().find(|old| old.id == it.id) {
            _ if it.status.state == State::Working => false,
            Some(old) => (old.status.state, &old.status.doing) != step,
            None => it.status.state != State::Idle,
        }
    };
    before.iter().any(has_left) || now.iter().any(has_changed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::Status;

    #[test]
    fn the_bell_is_for_waiting_failing_and_finishing() {
        use State::{Failed, Idle, Waiting, Working};
        let agent = |(state, doing): (State, &str)| {
            let status = Status { state, doing: Some(doing.into()), ..Status::default() };
            Conversation { status, ..Conversation::default() }
        };
        for (before, now, rings) in [
            (Some((Working, "a")), Some((Waiting, "a")), true),
            (Some((Waiting, "a")), Some((Waiting, "b")), true),
            (Some((Working, "a")), Some((Failed, "a")), true),
            (Some((Working, "a")), Some((Idle, "a")), true),
            (Some((Idle, "a")), Some((Idle, "a turn between two looks")), true),
            (Some((Working, "a")), None, true),
            (None, Some((Waiting, "a")), true),
            (Some((Waiting, "a")), Some((Waiting, "a")), false),
            (Some((Waiting, "a")), Some((Working, "a")), false),
            (Some((Working, "a")), Some((Working, "b")), false),
            (Some((Idle, "a")), None, false),
            (None, Some((Idle, "a")), false),
        ] {
            let list = |it: Option<_>| Vec::from_iter(it.map(agent));
            assert_eq!(is_news(&list(before), &list(now)), rings, "{before:?} to {now:?}");
        }
    }
}
