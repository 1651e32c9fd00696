//! Telling a mistyped command from a question, which would cost tokens and send the conversation.

use clap::Command;
use clap::error::ErrorKind;

/// Words that people take for commands, and the nearest that btw has.
const GUESSES: [(&str, &str); 7] = [
    ("ls list ps agents board top", "status"),
    ("watch monitor", "status --watch"),
    ("log logs tail cat view transcript", "show"),
    ("diff changes summary", "recap"),
    ("find grep", "search"),
    ("continue open attach", "resume"),
    // btw stops no agent, but leads to its terminal.
    ("stop kill cancel", "status --watch"),
];

pub(super) enum Typo {
    /// The words are nearly this command.
    Spelling(String),
    /// They are a command, whose arguments are missing or wrong.
    Arguments,
    /// They are this command line, but with its options first.
    Order(String),
}

/// The typo, if the `words` of a would-be question are no more than a command.
pub(super) fn find(root: &Command, words: &[String]) -> Option<Typo> {
    let (mut command, mut depth) = (root, 0);
    while let Some(inner) = words.get(depth).and_then(|word| command.find_subcommand(word)) {
        (command, depth) = (inner, depth + 1);
    }
    match &words[depth..] {
        [] => (depth > 0).then_some(Typo::Arguments),
        [_] if depth > 0 && command.get_positionals().next().is_some() => Some(Typo::Arguments),
        [word] if depth > 0 && word.starts_with(|c: char| c.is_ascii_digit()) => {
            Some(Typo::Arguments)
        }
        [word] => {
            let mut names = command.get_subcommands().map(Command::get_name);
            let is_guess = |(guesses, _): &&(&str, &str)| {
                depth == 0 && guesses.split(' ').any(|it| it.eq_ignore_ascii_case(word))
            };
            let meant = GUESSES
                .iter()
                .find(is_guess)
                .map(|it| it.1)
                .or_else(|| names.find(|name| is_nearly(word, name)))?;
            let path: Vec<_> = words[..depth].iter().map(String::as_str).chain([meant]).collect();
            Some(Typo::Spelling(path.join(" ")))
        }
        _ => None,
    }
}

fn is_nearly(word: &str, name: &str) -> bool {
    let allowed = match word.len().min(name.len()) {
        ..4 => 0,
        4..7 => 1,
        _ => 2,
    };
    word.chars().all(char::is_alphanumeric)
        && strsim::damerau_levenshtein(&word.to_lowercase(), name) <= allowed
}

impl Typo {
    /// `refusal` is what the parser had against the words as a command.
    pub fn explain(self, words: &[String], refusal: Option<clap::Error>) -> clap::Error {
        let typed = words.join(" ");
        let fix = match (self, refusal) {
            (Self::Spelling(meant), _) => {
                format!("there is no command {typed:?}. Did you mean `btw {meant}`?")
            }
            (Self::Order(meant), _) => format!("options go after their command: `btw {meant}`."),
            (Self::Arguments, refusal) => refusal.map(|it| it.to_string()).unwrap_or_default(),
        };
        let fix = fix.trim_start_matches("error: ").trim_end();
        let message = format!("{fix}\nTo ask it as a question, run `btw ask {typed}`.\n");
        clap::Error::raw(ErrorKind::InvalidSubcommand, message)
    }
}
