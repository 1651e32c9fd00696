//! `btw acp`.

use crate::server::acp;
use crate::{Btw, os, provider};

pub(in crate::cli) async fn run(harness: Option<String>) -> anyhow::Result<()> {
    let stop = os::stop_signal()?;
    let btw = Btw::open().await?;
    let config = btw.setup().config().await?;
    if let Some(name) = harness.as_deref().filter(|name| config.harness(name).is_none()) {
        provider::harness(name)?;
    }
    btw.keep_spares();
    btw.chats().recover().await?;
    tokio::select! {
        () = acp::serve_bytes(btw.clone(), harness, tokio::io::stdin(), tokio::io::stdout()) => {}
        () = stop => {}
    }
    btw.shutdown().await;
    Ok(())
}
