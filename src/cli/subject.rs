//! From the command line to the request: above all, which conversation it is about.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::args::Ask;
use crate::error::blocking;
use crate::host::config::Config;
use crate::host::inquiry::{About, Caller, Inquiry, Keep};
use crate::host::thread::Earlier;
use crate::{Error, Question, Result, provider};

pub(super) async fn choose(args: &Ask, caller: &Caller) -> Result<About> {
    let (session, context, no_context) =
        (args.session.clone(), args.context.clone(), args.no_context);
    let caller = caller.clone();
    blocking(move || find(session.as_deref(), context.as_deref(), no_context, &caller)).await
}

fn find(
    session: Option<&str>,
    context: Option<&Path>,
    no_context: bool,
    caller: &Caller,
) -> Result<About> {
    if no_context {
        return Ok(nothing(caller));
    }
    if let Some(path) = context {
        let name = if path == "-" { caller.cwd.join("-") } else { caller.cwd.join(path) };
        return Ok(About::Text {
            conversation: format!("file:{}", name.display()),
            text: read_text(path)?,
        });
    }
    let finder = provider::finder(&caller.env);
    let session = match session {
        Some(named) if named.contains('/') || Path::new(named).is_file() => {
            finder.at(named.as_ref())
        }
        Some(id) => finder.named(id, &caller.cwd, Vec::new()),
        None => finder.choose(&caller.cwd).map(|it| it.conversation),
    };
    session.map(|it| About::Found(it.into()))
}

pub(super) fn nothing(caller: &Caller) -> About {
    About::Text { conversation: format!("folder:{}", caller.cwd.display()), text: String::new() }
}

pub(super) fn request(args: &Ask, about: About, caller: &Caller, config: &Config) -> Inquiry {
    let default =
        matches!(about, About::Text { .. }).then(|| config.default_provider(&caller.env).into());
    Inquiry {
        provider: args.provider.clone().or(default),
        model: args.model.clone(),
        effort: args.effort,
        budget: args.budget,
        timeout: args.timeout,
        earlier: if args.follow_up { Earlier::All } else { Earlier::Nothing },
        keep: if config.history && !args.no_history { Keep::InHistory } else { Keep::Nowhere },
        read: args.read,
        caller: Some(caller.clone()),
        ..Inquiry::new(about, args.question.join(" "))
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut read = |input: &mut dyn Read| {
        input.take(Question::MAX_CONTEXT_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    let length = if path == "-" {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    Question::check_context(length.map_err(|cause| Error::unreadable(path, cause))?)?;
    let (text, encoding, had_errors) = encoding_rs::UTF_8.decode(&bytes);
    if had_errors || text.contains('\0') {
        let (path, encoding) = (path.display(), encoding.name());
        super::note(&format!(
            "{path} is not valid {encoding} text, so some of it is garbled. Save it as UTF-8."
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
