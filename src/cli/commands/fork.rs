//! `btw fork`.

use std::io::{self, IsTerminal};

use anyhow::ensure;

use crate::cli::args::Ask;
use crate::cli::client::backend::Backend;
use crate::cli::client::fork::{enter, make};
use crate::cli::client::{caller, subject};
use crate::cli::draw::output::note;
use crate::host::config::Home;
use crate::host::question::{About, Request};
use crate::host::store::thread::Earlier;
use crate::terminal;

pub(in crate::cli) async fn run(
    session: Option<String>,
    provider: Option<String>,
) -> anyhow::Result<()> {
    let (caller, args) = (caller()?, Ask { provider, session, ..Ask::default() });
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    ensure!(
        has_terminal || terminal::around(&caller.env).is_some(),
        "a fork opens an agent's own CLI, so it needs a terminal."
    );
    let backend = Backend::new(Home::find()?, caller.env.clone());
    let made = async {
        let (mut parent, mut rivals) =
            subject::agent(args.session.as_deref(), None, &backend, &caller).await?;
        // Where btw has to guess, the agent that was just asked about is the likeliest.
        let last = subject::last_asked(&backend, &caller).await?.map(|it| it.conversation);
        if let Some(asked) = rivals.iter_mut().find(|it| Some(it.block()) == last) {
            std::mem::swap(asked, &mut parent);
        }
        for line in subject::introduction(&parent, &rivals, None) {
            note(&line);
        }
        let request = subject::request(&args, About::Found(parent.into()), Vec::new(), &caller);
        make(&backend, Request { thread: Earlier::All, ..request }, &caller.env).await
    };
    let stop = crate::os::stop_signal()?;
    let made = tokio::select! {
        made = made => made,
        () = stop => Err(crate::Error::cancelled().into()),
    };
    backend.close().await;
    made?.map_or(Ok(()), |session| enter(&session))
}
