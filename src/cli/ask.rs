//! `btw ask`.

use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Instant;

use tokio::io::AsyncWriteExt;

use super::args::Ask;
use super::backend::{Backend, Chunks};
use super::format::{Format, Human, Json};
use super::{INTERRUPTED, WRONG_USAGE, caller, is_closed_pipe, note, say, subject, text};
use crate::event::new_id;
use crate::host::config::Config;
use crate::host::home::Home;
use crate::host::inquiry::{About, Inquiry};
use crate::meta::ambient_env;
use crate::{AgentEvent, AnswerChunk, Error, Question, Result, os};

enum Start {
    Answer(Chunks),
    /// Of a dry run.
    Prompt(String),
}

pub(super) async fn run(args: &Ask) -> anyhow::Result<ExitCode> {
    let mut stop = pin!(os::stop_signal()?);
    let backend = Backend::new(Home::find()?, ambient_env());
    let format: Box<dyn Format> = if args.json { Box::new(Json) } else { Box::new(Human::new()) };
    let mut screen = Screen::new(format, !args.json);

    let start = async {
        let request = request(args, &backend.home).await?;
        if args.dry_run {
            return backend.own().await?.prompt(request).await.map(Start::Prompt);
        }
        backend.ask(request).await.map(Start::Answer)
    };
    let outcome = tokio::select! {
        started = start => match started {
            Ok(Start::Answer(chunks)) => screen.stream(chunks, stop).await,
            Ok(Start::Prompt(prompt)) => say(&prompt).map(|()| ExitCode::SUCCESS),
            Err(error) if args.question.concat().trim().is_empty() => screen.refuse(error, WRONG_USAGE).await,
            Err(error) => screen.refuse(error, 1).await,
        },
        () = &mut stop => screen.refuse(Error::cancelled(), INTERRUPTED).await,
    };
    screen.hide_spinner();
    backend.close().await;
    Ok(outcome?)
}

async fn request(args: &Ask, home: &Home) -> Result<Inquiry> {
    Question::new("", args.question.join(" ")).check()?;
    let (config, caller) = (Config::load(&home.config_file)?, caller()?);
    let about = subject::choose(args, &caller).await?;
    if let About::Terminal(session) = &about {
        let (provider, title, live) =
            (&session.provider, &session.title, if session.live { ", live" } else { "" });
        note(&format!(
            "about {provider} session {:.8}, \"{title}\" ({}{live})",
            session.id,
            text::age(session.modified_ms)
        ));
    }
    Ok(subject::request(args, about, &caller, &config))
}

struct Screen {
    format: Box<dyn Format>,
    stdout: tokio::io::Stdout,
    /// Since when the spinner turns, until the first text.
    spinning: Option<Instant>,
}

impl Screen {
    fn new(format: Box<dyn Format>, may_spin: bool) -> Self {
        let spinning = (may_spin && io::stderr().is_terminal()).then(Instant::now);
        Self { format, stdout: tokio::io::stdout(), spinning }
    }

    async fn stream(
        &mut self,
        mut chunks: Chunks,
        stop: impl Future<Output = ()>,
    ) -> io::Result<ExitCode> {
        let status = tokio::select! {
            shown = self.show_all(&mut chunks) => return shown,
            () = stop => ExitCode::from(INTERRUPTED),
            () = os::stdout_closed() => ExitCode::SUCCESS,
        };
        chunks.cancel().await;
        // The reader may have stalled, and must not keep the user from leaving.
        match tokio::time::timeout(std::time::Duration::from_secs(1), self.show_all(&mut chunks))
            .await
        {
            Ok(Err(error)) if !is_closed_pipe(&error) => Err(error),
            _ => Ok(status),
        }
    }

    async fn show_all(&mut self, chunks: &mut Chunks) -> io::Result<ExitCode> {
        loop {
            let chunk = tokio::select! {
                chunk = chunks.next() => chunk,
                () = tokio::time::sleep(text::SPINNER_STEP), if self.spinning.is_some() => {
                    let frame = self.spinning.map_or(' ', |since| text::spinner(since.elapsed()));
                    let _ = write!(io::stderr(), "\r{frame} ");
                    continue;
                }
            };
            self.show(&chunk).await?;
            match chunk.event {
                AgentEvent::Done { .. } => return Ok(ExitCode::SUCCESS),
                AgentEvent::Error(_) => return Ok(ExitCode::FAILURE),
                _ => {}
            }
        }
    }

    async fn refuse(&mut self, error: Error, status: u8) -> io::Result<ExitCode> {
        self.show(&AnswerChunk::new("", &new_id(), AgentEvent::Error(error))).await?;
        Ok(status.into())
    }

    async fn show(&mut self, chunk: &AnswerChunk) -> io::Result<()> {
        let printed = self.format.chunk(chunk);
        self.hide_spinner();
        if !printed.stdout.is_empty() {
            self.spinning = None;
            self.stdout.write_all(printed.stdout.as_bytes()).await?;
            self.stdout.flush().await?;
        }
        if let Some(line) = printed.note {
            note(&line);
        }
        Ok(())
    }

    fn hide_spinner(&self) {
        if self.spinning.is_some() {
            let _ = write!(io::stderr(), "\r  \r");
        }
    }
}
