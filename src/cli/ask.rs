//! `btw ask`.

use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;

use super::args::Ask;
use super::backend::{Backend, Chunks};
use super::format::{Format, Human, Json};
use super::{INTERRUPTED, WRONG_USAGE, advice, caller, is_closed_pipe, note, say, subject, text};
use crate::event::new_id;
use crate::host::config::Config;
use crate::host::home::Home;
use crate::host::inquiry::{About, Inquiry};
use crate::host::setup::Setup;
use crate::meta::ambient_env;
use crate::side::Clock;
use crate::{AgentEvent, AnswerChunk, Error, Question, Result, os};

/// How long whoever answers has to end the answer in its own words, before this does.
const PATIENCE: Duration = Duration::from_secs(1);

const THINKING: &str = "thinking";

enum Start {
    Answer(Chunks),
    /// Of a dry run.
    Prompt((String, Vec<String>)),
}

pub(super) async fn run(args: &Ask) -> anyhow::Result<ExitCode> {
    let mut stop = pin!(os::stop_signal()?);
    let format: Box<dyn Format> = if args.json { Box::new(Json) } else { Box::new(Human::new()) };
    let mut screen = Screen::new(format, !args.json);
    let setup = async {
        Question::new("", args.question.join(" ")).check()?;
        let setup = Setup { home: Home::find()?, env: ambient_env() };
        Ok((setup.config().await?, Backend::new(setup.home, setup.env)))
    };
    let (config, backend) = match setup.await {
        Ok(found) => found,
        Err(error) => {
            let is_blank = args.question.concat().trim().is_empty();
            return Ok(screen.refuse(error, if is_blank { WRONG_USAGE } else { 1 }).await?);
        }
    };
    config.warnings().iter().for_each(|warning| note(warning));
    let limit = args.timeout.or(config.timeout());
    let clock = Clock::start(limit);
    screen.config = Some(config.clone());

    let start = async {
        let request = request(args, &config).await?;
        // Input that took long to come is no silence of the answer's.
        clock.progress();
        let start = async {
            if args.dry_run {
                return backend.own().await?.prompt(request).await.map(Start::Prompt);
            }
            backend.ask(request).await.map(Start::Answer)
        };
        tokio::select! {
            started = start => started,
            error = clock.run_out(Duration::ZERO) => Err(error),
        }
    };
    let outcome = tokio::select! {
        started = start => match started {
            Ok(Start::Answer(chunks)) => screen.stream(chunks, stop, &clock).await,
            Ok(Start::Prompt((prompt, notes))) => {
                for it in &notes { note(it); }
                say(&prompt).map(|()| ExitCode::SUCCESS)
            }
            Err(error) => screen.refuse(error, 1).await,
        },
        error = clock.run_out(Duration::ZERO), if limit.is_some() => screen.refuse(error, 1).await,
        () = &mut stop => screen.refuse(Error::cancelled(), INTERRUPTED).await,
    };
    screen.hide_spinner();
    backend.close().await;
    Ok(outcome?)
}

async fn request(args: &Ask, config: &Config) -> Result<Inquiry> {
    let caller = caller()?;
    let about = subject::choose(args, &caller).await?;
    if let About::Found(session) = &about {
        let (provider, title, live) =
            (&session.provider, &session.title, if session.live { ", live" } else { "" });
        note(&format!(
            "about {provider} session {:.8}, \"{title}\" ({}{live})",
            session.id,
            text::age(session.modified_ms)
        ));
    }
    Ok(subject::request(args, about, &caller, config))
}

struct Screen {
    format: Box<dyn Format>,
    stdout: tokio::io::Stdout,
    /// Since when the spinner turns, until the first text.
    spinning: Option<Instant>,
    is_thinking: bool,
    config: Option<Config>,
    /// The block and the request that the chunks have named, and who answers.
    address: (String, String),
    provider: String,
    has_ended: bool,
}

impl Screen {
    fn new(format: Box<dyn Format>, may_spin: bool) -> Self {
        let spinning = (may_spin && io::stderr().is_terminal()).then(Instant::now);
        Self {
            format,
            stdout: tokio::io::stdout(),
            spinning,
            is_thinking: false,
            config: None,
            address: (String::new(), new_id()),
            provider: String::new(),
            has_ended: false,
        }
    }

    async fn stream(
        &mut self,
        mut chunks: Chunks,
        stop: impl Future<Output = ()>,
        clock: &Clock,
    ) -> io::Result<ExitCode> {
        let (error, status) = tokio::select! {
            shown = self.show_all(&mut chunks, clock) => return shown,
            error = clock.run_out(PATIENCE) => (error, 1),
            () = stop => (Error::cancelled(), INTERRUPTED),
            () = os::stdout_closed() => (Error::cancelled(), 0),
        };
        chunks.cancel().await;
        // The server or the reader may have stalled, and must not keep the user from leaving.
        if status != 1 {
            let _ = tokio::time::timeout(PATIENCE, self.show_all(&mut chunks, clock)).await;
        }
        match tokio::time::timeout(PATIENCE, self.refuse(error, status)).await {
            Ok(Err(error)) if !is_closed_pipe(&error) => Err(error),
            _ => Ok(status.into()),
        }
    }

    async fn show_all(&mut self, chunks: &mut Chunks, clock: &Clock) -> io::Result<ExitCode> {
        loop {
            let chunk = self.wait(chunks).await?;
            clock.progress();
            self.address = (chunk.block_id.clone(), chunk.request_id.clone());
            let (is_last, has_failed) = (chunk.done, matches!(chunk.event, AgentEvent::Error(_)));
            self.show(chunk).await?;
            if is_last {
                return Ok(u8::from(has_failed).into());
            }
        }
    }

    async fn wait(&mut self, chunks: &mut Chunks) -> io::Result<AnswerChunk> {
        // Taking all that has arrived keeps a fast answer from being drawn word by word.
        if let Some(chunk) = chunks.next().now_or_never() {
            return Ok(chunk);
        }
        let drawn = self.format.catch_up();
        self.print(&drawn).await?;
        while let Some(since) = self.spinning {
            if let Ok(chunk) = tokio::time::timeout(text::SPINNER_STEP, chunks.next()).await {
                return Ok(chunk);
            }
            let label = if self.is_thinking { THINKING } else { "" };
            let _ = write!(io::stderr(), "\r{} {label}", text::spinner(since.elapsed()));
        }
        Ok(chunks.next().await)
    }

    async fn refuse(&mut self, error: Error, status: u8) -> io::Result<ExitCode> {
        if !self.has_ended {
            let (block, request) = &self.address;
            self.show(AnswerChunk::new(block, request, AgentEvent::Error(error))).await?;
        }
        Ok(status.into())
    }

    async fn show(&mut self, mut chunk: AnswerChunk) -> io::Result<()> {
        self.hide_spinner();
        self.is_thinking = matches!(chunk.event, AgentEvent::Thinking {});
        self.has_ended = chunk.done;
        match &mut chunk.event {
            AgentEvent::Started(started) => self.provider.clone_from(&started.provider),
            AgentEvent::Error(error) => {
                let others = |config| advice::other_clis(config, &ambient_env(), &self.provider);
                if let Some(flag) =
                    advice::flag(error, || self.config.iter().flat_map(others).collect())
                {
                    error.message = format!("{} {flag}", error.message);
                }
            }
            _ => {}
        }
        let printed = self.format.chunk(&chunk);
        self.print(&printed.stdout).await?;
        if let Some(line) = printed.note {
            note(&line);
        }
        Ok(())
    }

    async fn print(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.spinning = None;
        self.stdout.write_all(text.as_bytes()).await?;
        self.stdout.flush().await
    }

    fn hide_spinner(&self) {
        if self.spinning.is_some() {
            let label = if self.is_thinking { THINKING.len() } else { 0 };
            let _ = write!(io::stderr(), "\r  {:label$}\r", "");
        }
    }
}
