//! `btw status`.

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyCode, KeyEventKind, KeyModifiers};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin};
use ratatui::style::Stylize;

use crate::cli::args::Ask;
use crate::cli::client::backend::Backend;
use crate::cli::client::caller;
use crate::cli::client::roster;
use crate::cli::draw::board::{self, Board};
use crate::cli::draw::fullscreen::Fullscreen;
use crate::cli::draw::output::INTERRUPTED;
use crate::cli::draw::output::WRONG_USAGE;
use crate::cli::draw::output::note;
use crate::cli::draw::output::say_json;
use crate::cli::draw::table;
use crate::cli::overlay;
use crate::host::config::Home;
use crate::host::question::Caller;
use crate::os;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const HINTS: &str = "↑↓ move  enter ask about it  g go to its tmux pane  q quit";

pub(in crate::cli) async fn run(json: bool, watch: bool) -> anyhow::Result<ExitCode> {
    let caller = caller()?;
    let backend = Backend::new(Home::find()?, caller.env.clone());
    let outcome = match (watch, json) {
        (false, _) => print(&backend, &caller, json).await,
        (true, true) => print_changes(&backend, &caller).await,
        (true, false) => self::watch(&backend, &caller).await,
    };
    backend.close().await;
    outcome
}

pub(in crate::cli) async fn print(
    backend: &Backend,
    caller: &Caller,
    json: bool,
) -> anyhow::Result<ExitCode> {
    let (running, failures) = roster::with_failures(backend, &caller.env).await?;
    if json {
        say_json(&running)?;
    } else if !running.is_empty() {
        table::print(board::HEADING, running.iter().map(|it| board::row(it, &caller.env)))?;
    } else if failures.is_empty() {
        note("no agent is running. `btw sessions` lists earlier conversations.");
    }
    for failure in failures {
        note(&failure.message);
    }
    Ok(ExitCode::SUCCESS)
}

/// One line of JSON at the start, and another whenever something has changed.
async fn print_changes(backend: &Backend, caller: &Caller) -> anyhow::Result<ExitCode> {
    let (mut stop, mut last) = (pin!(os::stop_signal()?), None);
    loop {
        let running = roster::running(backend, &caller.env).await?;
        if last.as_ref() != Some(&running) {
            say_json(last.insert(running))?;
        }
        tokio::select! {
            () = tokio::time::sleep(LOOK_EVERY) => {}
            () = os::stdout_closed() => return Ok(ExitCode::SUCCESS),
            () = &mut stop => return Ok(INTERRUPTED.into()),
        }
    }
}

async fn watch(backend: &Backend, caller: &Caller) -> anyhow::Result<ExitCode> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        note("the board needs a terminal. For a script, add --json.");
        return Ok(WRONG_USAGE.into());
    }
    let mut board =
        Board::new(roster::running(backend, &caller.env).await?, Vec::new(), &caller.env);
    let mut notice = None;
    loop {
        if let Some(status) = until_chosen(&mut board, notice, backend, caller).await? {
            return Ok(status);
        }
        let ask = Ask { session: board.selected().map(|it| it.id.clone()), ..Ask::default() };
        match overlay::run(backend.home.clone(), caller.clone(), &ask).await {
            Ok(status) if status != ExitCode::SUCCESS => return Ok(status),
            outcome => notice = outcome.err().map(|error| format!("{error:#}")),
        }
    }
}

/// Returns the exit status if the user leaves instead.
async fn until_chosen(
    board: &mut Board,
    mut notice: Option<String>,
    backend: &Backend,
    caller: &Caller,
) -> anyhow::Result<Option<ExitCode>> {
    let mut screen = Fullscreen::enter()?;
    let (mut input, mut stop) = (EventStream::new(), pin!(os::stop_signal()?));
    let look = async || {
        tokio::time::sleep(LOOK_EVERY).await;
        roster::with_failures(backend, &caller.env).await
    };
    // tmux can take seconds to answer, and keys must not wait for it.
    let (mut looking, mut jumps) = (Box::pin(look()), FuturesUnordered::new());
    loop {
        screen.draw(|frame| draw(frame, board, notice.as_deref()))?;
        let event = tokio::select! {
                    event = input.next() => event.transpose()?,
                    seen = &mut looking => {
                        match seen {
                            Ok((running, mut failures)) => {
                                board.update(running);
                                notice = notice.or(failures.pop().map(|it| it.message));
                            }
                            Err(error) => notice = Some(error.message),
                        }
                        looking.set(look());
                        continue;
                    }
                    Some(jumped) = jumps.next() => {
                        notice = Result::err(jumped);
                        continue;
                    }
        () = &mut stop => return Ok(Some(INTERRUPTED.into())),
                };
        // The terminal has gone if its input has.
        let Some(event) = event else { return Ok(Some(ExitCode::FAILURE)) };
        let Event::Key(key) = event else { continue };
        notice = None;
        match key.code {
            _ if key.kind == KeyEventKind::Release => {}
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => {
                return Ok(Some(INTERRUPTED.into()));
            }
            KeyCode::Char('q') | KeyCode::Esc => return Ok(Some(ExitCode::SUCCESS)),
            KeyCode::Up | KeyCode::Char('k') => board.step(-1),
            KeyCode::Down | KeyCode::Char('j') => board.step(1),
            KeyCode::Char('g') => jumps.push(board.jump()),
            KeyCode::Enter if board.selected().is_some() => return Ok(None),
            _ => {}
        }
    }
}

fn draw(frame: &mut Frame<'_>, board: &Board, notice: Option<&str>) {
    let heights = [Constraint::Fill(1), Constraint::Length(1)];
    let [body, foot] = Layout::vertical(heights).areas(frame.area().inner(Margin::new(1, 0)));
    board.draw(frame, body);
    frame.render_widget(
        notice.map_or(HINTS.dim(), |it| crate::cli::draw::text::printable(it).cyan()),
        foot,
    );
}
