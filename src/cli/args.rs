//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::{ArgValueCandidates, ArgValueCompleter};

use super::suggestions;
use super::typos::{self, Typo};
use crate::conversation::Entry;
use crate::provider::{harness_names, runner_names};

const EXAMPLES: &str = "\
Examples:
  btw status                          list the running agents, those that need you first
  btw recap                           what the agent here changed, and how its tests stand
  btw blame src/db.rs:12              which agent wrote that line, and for which request
  btw search pool timeout             find past work
  btw why did it drop the index       ask about the agent that works here
  btw show 12                         print the entry that an answer cited as [#12]
  git diff | btw -a - is this right   send the diff along
  btw --all catch me up               ask about every running agent
  btw --follow-up 'and instead?'      carry the earlier side questions along
  btw --read is that function used    let it read and search the files
  btw                                 open the overlay
  btw ask --context notes.txt 'why sqlx?'

Quote a question that has ?, * or an apostrophe in it. Put -- before one that has a flag in it.
Exit status: 0 answered, 1 failed, 2 wrong usage, 130 interrupted.";

/// Ask a side question about a running coding agent, without interrupting it.
#[derive(Parser)]
#[command(
    name = "btw",
    version,
    override_usage = "btw [OPTIONS] [QUESTION]...\n       btw <COMMAND>",
    after_help = EXAMPLES,
    args_conflicts_with_subcommands = true
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub ask: Ask,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Ask one question, and stream the answer
    #[command(after_help = EXAMPLES, mut_arg("question", |it| it.required(true)))]
    Ask(Ask),
    #[command(flatten)]
    Look(LookCommand),
    /// Open the agent's own CLI on a new session that has the conversation and the side exchanges
    Fork {
        /// The conversation, named as for a question
        #[arg(long, short, value_name = "SESSION", add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
        /// Carry it to this CLI as a briefing [default: the conversation's own]
        #[arg(long, value_name = "NAME", add = ArgValueCandidates::new(suggestions::providers))]
        provider: Option<String>,
    },
    /// List, show, search or clear earlier side questions
    History {
        #[command(subcommand)]
        action: Option<History>,
        /// Only those about this conversation, named as for a question
        #[arg(long, short, value_name = "SESSION", global = true, add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
        /// Print JSON
        #[arg(long, global = true)]
        json: bool,
    },
    /// Host panes and a web page, and keep CLIs ready so that answers start at once
    Serve {
        /// The address to listen on. Port 0 picks a free port [default: 127.0.0.1, on the last port if it is free]
        #[arg(long, value_name = "ADDR", value_parser = address)]
        listen: Option<SocketAddr>,
        /// First print the page, WebSocket and ACP socket as one line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a fresh address for the page of the running server
    Page,
    /// Be an Agent Client Protocol agent on standard input and output
    Acp {
        #[arg(long, value_name = "NAME")]
        #[arg(help = format!("The agent of new sessions: {} or one named in config", harness_names()))]
        harness: Option<String>,
    },
    /// Prove that each installed CLI is sealed, without spending a token
    Doctor {
        /// How long each CLI has to answer [default: 60]
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Try the page and the overlay on a sample conversation, with scripted answers
    Demo,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

/// The commands that go by the agents' logs, and call no model.
#[derive(Subcommand)]
pub(super) enum LookCommand {
    /// List every running agent, with those that need you first
    Status {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// Keep it up to date, and call you when an agent waits, fails, dies or finishes. With --json, print a line at each change
        #[arg(long, short)]
        watch: bool,
        /// Print only the counts, such as "1 waiting, 2 working"
        #[arg(long, conflicts_with_all = ["json", "watch"])]
        short: bool,
        /// Also run this shell command then, with `BTW_ID`, `BTW_STATE`, `BTW_NAME` and `BTW_DOING` set
        #[arg(long, value_name = "COMMAND", requires = "watch", value_hint = ValueHint::CommandString)]
        exec: Option<String>,
    },
    /// Show what an agent did: the files it changed, how its tests stand, its commits and more
    Recap {
        /// The conversation, named as for a question
        #[arg(long, short, value_name = "SESSION", add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
        /// Cover each conversation of this project that was active in the last 30m, 2h, 3d or 2w
        #[arg(long, value_name = "TIME", value_parser = span, allow_hyphen_values = true, value_hint = ValueHint::Other)]
        since: Option<Duration>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show which agent wrote each line of a file, and for which request
    Blame {
        #[arg(value_name = "FILE[:LINE[-LINE]]", value_hint = ValueHint::FilePath)]
        place: String,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Find requests, replies, commands, edits and output, best first
    Search {
        /// In any order and form. A pasted error matches as a phrase
        #[arg(required = true, value_parser = words, value_hint = ValueHint::Other)]
        words: Vec<String>,
        /// Look in every folder, and not in this project first
        #[arg(long)]
        all: bool,
        /// Only entries of the last 30m, 2h, 3d or 2w
        #[arg(long, value_name = "TIME", value_parser = span, allow_hyphen_values = true, value_hint = ValueHint::Other)]
        since: Option<Duration>,
        /// The most entries to list
        #[arg(long, value_name = "N", default_value = "20")]
        limit: NonZeroUsize,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    #[command(about = "Print a conversation, or the entries that were cited as [#N]")]
    Show {
        /// The conversation [default: the one last asked about from here]
        #[arg(long, short, value_name = "SESSION", add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
        /// Numbers of entries, and ranges such as 12-20 [default: all]
        #[arg(value_name = "N", value_parser = entries, value_hint = ValueHint::Other)]
        ranges: Vec<RangeInclusive<u32>>,
        /// Only the last so many
        #[arg(long, value_name = "N")]
        tail: Option<usize>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// List the agent conversations for this folder
    Sessions {
        /// List those of every folder
        #[arg(long)]
        all: bool,
        /// List those that `btw search` finds, in its order
        #[arg(long, value_name = "WORDS", value_parser = words, allow_hyphen_values = true, value_hint = ValueHint::Other)]
        search: Option<String>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Open an ended conversation in its own CLI, or go to the terminal of a running one
    Resume {
        /// The conversation, named as for a question
        #[arg(long, short, value_name = "SESSION", add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
    },
    /// Wait for an agent's turn to end
    #[command(
        after_help = "Exit status: 0 finished, 1 failed, interrupted or died, 2 wrong usage, 3 needs you, 124 timed out."
    )]
    Wait {
        /// The conversation, named as for a question
        #[arg(long, short, value_name = "SESSION", add = ArgValueCompleter::new(suggestions::sessions))]
        session: Option<String>,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS", value_parser = patience)]
        timeout: Option<Duration>,
    },
}

#[derive(Subcommand)]
pub(super) enum History {
    /// List them, oldest first (the default)
    List,
    /// Print one question and its answer
    Show { id: i64 },
    /// List those whose question or answer holds the text
    Search {
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Delete one, or all of them
    Clear { id: Option<i64> },
}

#[derive(Args, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct Ask {
    /// The question
    #[arg(value_hint = ValueHint::Other)]
    pub question: Vec<String>,
    #[arg(long, value_name = "NAME", add = ArgValueCandidates::new(suggestions::providers))]
    #[arg(help = format!("Who answers: {} [default: the conversation's own]", runner_names()))]
    pub provider: Option<String>,
    /// The model that answers [default: the conversation's own, or else a cheap one]
    #[arg(long, short, value_name = "M", add = ArgValueCandidates::new(suggestions::models))]
    pub model: Option<String>,
    /// How hard the model thinks [default: low]
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    pub effort: Option<crate::Effort>,
    /// Give up after this long [default: after 120 in which nothing comes]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Print one answer chunk a line
    #[arg(long, requires = "question")]
    pub json: bool,
    /// The conversation: its name, provider or folder, part of its title, the start of its id, or its log
    #[arg(long, short, value_name = "SESSION", group = "subject", add = ArgValueCompleter::new(suggestions::sessions))]
    pub session: Option<String>,
    /// Ask about every running agent
    #[arg(long, group = "subject", requires = "question", conflicts_with = "read")]
    pub all: bool,
    /// Use this text as the conversation. - is standard input
    #[arg(long, value_name = "FILE", group = "subject")]
    pub context: Option<PathBuf>,
    /// Send no conversation
    #[arg(long, group = "subject")]
    pub no_context: bool,
    /// Send this text beside the conversation, up to 512 KiB in all. - is standard input
    #[arg(long, short, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// The most that is sent of the conversation [default: 65536]
    #[arg(long, value_name = "BYTES")]
    pub budget: Option<usize>,
    /// Print the prompt, and start no CLI
    #[arg(long, requires = "question")]
    pub dry_run: bool,
    /// Go on about the conversation last asked about from here, with its earlier side questions
    #[arg(long, short)]
    pub follow_up: bool,
    /// Keep this question out of btw's history
    #[arg(long)]
    pub no_history: bool,
    /// Ask in a side session, which can read and search files but never write
    #[arg(long, short)]
    pub read: bool,
}

/// A first word that names a subcommand counts as one only if the rest are its arguments.
pub(super) fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    let first = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let is_command = first == "help" || Command::has_subcommand(first);
    let parsed = Cli::try_parse_from(words);
    let is_help = parsed.as_ref().is_err_and(|error| !error.use_stderr());
    if is_help || first == "ask" || is_command && parsed.is_ok() {
        return parsed;
    }
    let as_question = ["btw".into(), "ask".into()].into_iter().chain(words.iter().skip(1).cloned());
    let as_question = Cli::try_parse_from(as_question);
    let question = match &as_question {
        Ok(Cli { command: Some(Command::Ask(ask)), .. }) => ask.question.clone(),
        _ if is_command => return parsed,
        _ => words.iter().skip(1).take(1).map(|word| word.to_string_lossy().into()).collect(),
    };
    let typo = typos::find(&Cli::command(), &question).and_then(|typo| match typo {
        _ if question[0] == first => Some(typo),
        _ if words.iter().any(|word| word == "--") => None,
        Typo::Spelling(_) => Some(typo),
        _ => with_options_last(words, &question).map(Typo::Order),
    });
    match typo {
        Some(typo) => Err(typo.explain(&question, parsed.err())),
        None if is_command => as_question,
        None => parsed,
    }
}

/// The command line that `words` would be with their options after the `command`, if that is valid.
fn with_options_last(words: &[OsString], command: &[String]) -> Option<String> {
    let mut words = words.to_vec();
    let options = words.iter().skip(1).position(|word| *word == *command[0])?;
    words[1..].rotate_left(options);
    Cli::try_parse_from(&words).ok()?;
    Some(words[1..].join(" ".as_ref()).display().to_string())
}

/// A number as an answer writes it, or bare, or a range of those.
fn entries(typed: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let number = |it: &str| {
        it.trim_matches(['[', '#', ']', ',']).parse().ok().filter(|&it| it < Entry::FIRST_PASSING)
    };
    let (first, last) = typed.split_once(['-', '–']).unwrap_or((typed, typed));
    let range = number(first).zip(number(last)).map(|(first, last)| first..=last);
    range
        .filter(|it| !it.is_empty())
        .ok_or("give the number of an entry, such as 12, or a range, such as 12-20")
}

fn span(text: &str) -> Result<Duration, &'static str> {
    // In capitals, M would be months.
    let span = humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| !it.is_zero());
    span.ok_or("give a span of time with its unit, such as 30m, 2h, 3d or 2w")
}

/// With 0, `btw wait` looks once.
fn patience(text: &str) -> Result<Duration, &'static str> {
    if text == "0" { Ok(Duration::ZERO) } else { seconds(text) }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or("give a number of seconds above 0")
}

fn words(text: &str) -> Result<String, &'static str> {
    (!text.trim().is_empty()).then(|| text.into()).ok_or("give the words to look for")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost", "127.0.0.1", 1)
        .parse()
        .map_err(|_| "give an address and a port, such as 127.0.0.1:7777")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(line: &str) -> Option<String> {
        let cli = parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap();
        match cli.command {
            Some(Command::Ask(ask)) => Some(ask.question.join(" ")),
            None => Some(cli.ask.question.join(" ")),
            Some(_) => None,
        }
    }

    #[test]
    fn a_first_word_is_a_subcommand_only_if_the_rest_fits_it() {
        for words in
            ["history of this file", "serve or embed", "help me", "why the demo", "man pages"]
        {
            assert_eq!(question(&format!("btw {words} --json")).as_deref(), Some(words));
        }
        assert_eq!(question("btw --read history").as_deref(), Some("history"));
        for command in ["btw history", "btw history show 3", "btw sessions --all"] {
            assert_eq!(question(command), None);
        }
    }

    #[test]
    fn a_slip_is_a_usage_error_that_offers_the_fix() {
        for (line, fix) in [
            ("sesions", "`btw sessions`"),
            ("Doctor --json", "`btw doctor`"),
            ("histroy", "`btw history`"),
            ("history serch", "`btw history search`"),
            ("history show", "<ID>"),
            ("history show last", "invalid value"),
            ("completions zssh", "zsh"),
            ("serve --timeout 9", "--timeout"),
            ("sessions --read", "--read"),
            ("--json status", "`btw status --json`"),
            ("-s claude show 2", "`btw show 2 -s claude`"),
            ("--json sesions", "`btw sessions`"),
        ] {
            let words: Vec<_> =
                ["btw"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
            let error = parse(&words).err().expect(line);
            let message = error.to_string();
            assert!(message.contains(fix) && message.contains("`btw ask "), "{message}");
            assert_eq!(error.exit_code(), 2);
        }
        for words in ["why", "how", "sessions?", "sesions are slow"] {
            assert_eq!(question(&format!("btw {words}")).as_deref(), Some(words));
        }
        assert_eq!(question("btw ask sesions").as_deref(), Some("sesions"));
    }
}
