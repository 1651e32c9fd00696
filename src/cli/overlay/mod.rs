//! The terminal overlay: bare `btw`.

mod app;
mod exchange;
mod field;
mod handover;
mod menu;
mod source;
mod thread;
mod view;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    EventStream,
};
use crossterm::execute;
use futures_util::{FutureExt, StreamExt};
use ratatui::DefaultTerminal;

use self::app::App;
use super::args::Ask;
use super::backend::Backend;
use super::{INTERRUPTED, WRONG_USAGE, fork, note, text};
use crate::host::home::Home;
use crate::host::inquiry::Caller;
use crate::os;

/// How often the main agent's log is looked at, to see whether it is working, and the history.
const GLANCE_EVERY: Duration = Duration::from_secs(1);

pub(super) async fn run(home: Home, caller: Caller, args: &Ask) -> anyhow::Result<ExitCode> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        note(
            "the overlay needs a terminal. To ask without one, give the question: btw why did it pick that",
        );
        return Ok(WRONG_USAGE.into());
    }
    let backend = Backend::new(home, caller.env.clone());
    let outcome = async {
        let mut app = App::open(&backend, caller, args).await?;
        let mut screen = Screen::enter()?;
        let status = interact(&mut screen.0, &mut app).await?;
        anyhow::Ok((status, app.forked))
    };
    let outcome = outcome.await;
    backend.close().await;
    let (status, forked) = outcome?;
    forked.iter().try_for_each(fork::enter)?;
    Ok(status)
}

async fn interact(terminal: &mut DefaultTerminal, app: &mut App<'_>) -> anyhow::Result<ExitCode> {
    let (mut input, mut stop) = (EventStream::new(), pin!(os::stop_signal()?));
    let mut glance = tokio::time::interval(GLANCE_EVERY);
    loop {
        terminal.draw(|frame| view::draw(frame, app))?;
        let is_running = app.thread.is_running();
        tokio::select! {
            event = input.next() => {
                // The terminal has gone if its input has.
                let Some(event) = event.transpose()? else { return Ok(ExitCode::FAILURE) };
                if let Some(status) = app.handle(event).await? {
                    return Ok(status);
                }
            }
            // Taking all that has arrived keeps a fast answer from being drawn word by word.
            () = app.thread.receive() => {
                while app.thread.receive().now_or_never().is_some() {}
                app.refresh().await;
            }
            () = tokio::time::sleep(text::SPINNER_STEP), if is_running => {}
            _ = glance.tick() => app.glance().await,
            () = &mut stop => return Ok(INTERRUPTED.into()),
        }
    }
}

/// Restores the terminal when dropped. Ratatui's panic hook does so before a panic is printed.
struct Screen(DefaultTerminal);

impl Screen {
    fn enter() -> io::Result<Self> {
        let screen = Self(ratatui::try_init()?);
        execute!(io::stdout(), EnableBracketedPaste, EnableMouseCapture)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, DisableMouseCapture);
        let _ = ratatui::try_restore();
    }
}
