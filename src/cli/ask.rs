//! `btw ask`.

use std::io;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::join_all;

use super::args::Ask;
use super::backend::{Backend, Chunks};
use super::format::{Format, Human, Json};
use super::printer::Printer;
use super::subject::{self, Subject};
use super::{INTERRUPTED, WRONG_USAGE, caller, everyone, input, note, say, text};
use crate::host::config::Config;
use crate::host::home::Home;
use crate::host::inquiry::{About, Inquiry, Keep};
use crate::host::setup::Setup;
use crate::meta::ambient_env;
use crate::side::Clock;
use crate::{Error, Question, Result, os};

/// A dry run is over before the command that feeds it has written anything.
const PIPE_PATIENCE: Duration = Duration::from_millis(150);

/// One question under way. Only `--all` has several.
struct Part {
    heading: String,
    printer: Printer,
    start: Result<Start>,
}

enum Start {
    Answer(Chunks),
    /// Of a dry run.
    Prompt((String, Vec<String>)),
}

pub(super) async fn run(args: &Ask) -> anyhow::Result<ExitCode> {
    let mut stop = pin!(os::stop_signal()?);
    let refuse = async |error, status| printer(args, None).refuse(error, status).await;
    let setup = async {
        Question::new("", args.question.join(" ")).check()?;
        let setup = Setup { home: Home::find()?, env: ambient_env() };
        Ok((setup.config().await?, Backend::new(setup.home, setup.env)))
    };
    let (config, backend) = match setup.await {
        Ok(found) => found,
        Err(error) => {
            let is_blank = args.question.concat().trim().is_empty();
            return Ok(refuse(error, if is_blank { WRONG_USAGE } else { 1 }).await?.into());
        }
    };
    config.warnings().iter().for_each(|warning| note(warning));
    let is_input_settled = input::mention_unread(args, Duration::ZERO).await;
    let limit = args.timeout.or(config.timeout());
    let clock = Clock::start(limit);

    let start = async {
        let ((), inquiries) =
            tokio::join!(biased; backend.open_ahead(), inquiries(args, &backend, &config));
        let inquiries = inquiries?;
        // Input that took long to come is no silence of the answer's.
        clock.progress();
        let parts = inquiries.into_iter().map(|it| start(args, it, &backend, &config));
        tokio::select! {
            parts = join_all(parts) => Ok(parts),
            error = clock.run_out(Duration::ZERO) => Err(error),
        }
    };
    let outcome = tokio::select! {
        started = start => match started {
            Ok(parts) => show(parts, stop, &clock).await,
            Err(error) => refuse(error, 1).await,
        },
        error = clock.run_out(Duration::ZERO), if limit.is_some() => refuse(error, 1).await,
        () = &mut stop => refuse(Error::cancelled(), INTERRUPTED).await,
    };
    if !is_input_settled {
        input::mention_unread(args, if args.dry_run { PIPE_PATIENCE } else { Duration::ZERO })
            .await;
    }
    backend.close().await;
    Ok(outcome?.into())
}

async fn inquiries(args: &Ask, backend: &Backend, config: &Config) -> Result<Vec<Inquiry>> {
    let (caller, attachments) = (caller()?, input::attachments(args).await?);
    if everyone::is_meant(args, backend, &caller).await? {
        return everyone::inquiries(args, &attachments, backend, &caller, config).await;
    }
    let Subject { about, rivals } = subject::choose(args, backend, &caller).await?;
    if let About::Found(chosen) = &about {
        subject::introduce(chosen, &rivals);
    }
    Ok(vec![subject::request(args, about, attachments, &caller, config)])
}

async fn start(args: &Ask, inquiry: Inquiry, backend: &Backend, config: &Config) -> Part {
    let (heading, show_session) = match &inquiry.about {
        About::Several { agents, .. } if !args.json => (everyone::heading(agents), None),
        // Without the history, `btw show` cannot know what was asked about.
        About::Found(it) if inquiry.keep != Keep::InHistory => {
            (String::new(), Some(text::short_id(it)))
        }
        _ => (String::new(), None),
    };
    let mut printer = printer(args, show_session);
    printer.config = Some(config.clone());
    printer.address.0 = inquiry.about.block();
    let start = if args.dry_run {
        async { backend.own().await?.prompt(inquiry).await.map(Start::Prompt) }.await
    } else {
        backend.ask(inquiry).await.map(Start::Answer)
    };
    Part { heading, printer, start }
}

/// Shows the parts one after another, while all of them run. Returns the worst exit status.
async fn show(parts: Vec<Part>, stop: impl Future<Output = ()>, clock: &Clock) -> io::Result<u8> {
    let (mut stop, mut worst) = (pin!(stop), 0);
    for (at, Part { heading, mut printer, start }) in parts.into_iter().enumerate() {
        if !heading.is_empty() {
            say(&format!("{}{heading}", if at > 0 { "\n" } else { "" }))?;
        }
        let status = match start {
            Ok(Start::Answer(chunks)) => printer.stream(chunks, &mut stop, clock).await,
            Ok(Start::Prompt((prompt, notes))) => {
                for it in &notes {
                    note(it);
                }
                say(&prompt).map(|()| 0)
            }
            Err(error) => printer.refuse(error, 1).await,
        };
        printer.hide_spinner();
        worst = status?.max(worst);
        if worst == INTERRUPTED {
            break;
        }
    }
    Ok(worst)
}

fn printer(args: &Ask, show_session: Option<String>) -> Printer {
    let format: Box<dyn Format> =
        if args.json { Box::new(Json) } else { Box::new(Human::new(show_session)) };
    Printer::new(format, !args.json)
}
