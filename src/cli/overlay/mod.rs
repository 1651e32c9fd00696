//! The terminal overlay: bare `btw`.

mod app;
mod exchange;
mod field;
mod handover;
mod menu;
mod picker;
mod source;
mod thread;
mod view;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use crossterm::event::EventStream;
use futures_util::{FutureExt, StreamExt};

use self::app::App;
use super::args::Ask;
use super::backend::Backend;
use super::fullscreen::Fullscreen;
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
        let status = interact(Fullscreen::enter()?, &mut app).await?;
        anyhow::Ok((status, app.forked))
    };
    let outcome = outcome.await;
    backend.close().await;
    let (status, forked) = outcome?;
    forked.iter().try_for_each(fork::enter)?;
    Ok(status)
}

async fn interact(mut screen: Fullscreen, app: &mut App<'_>) -> anyhow::Result<ExitCode> {
    let (mut input, mut stop) = (EventStream::new(), pin!(os::stop_signal()?));
    let mut glance = tokio::time::interval(GLANCE_EVERY);
    loop {
        screen.draw(|frame| view::draw(frame, app))?;
        if app.is_forking {
            match app.fork().await {
                Some(status) => return Ok(status),
                None => continue,
            }
        }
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
