//! `btw serve`, `btw page` and `btw acp`.

use std::net::SocketAddr;

use anyhow::Context;

use super::{note, say, say_json};
use crate::host::Hub;
use crate::host::home::Home;
use crate::server::local::{Call, Connection};
use crate::server::{Server, acp};
use crate::{os, provider};

pub(super) async fn serve(listen: Option<SocketAddr>, json: bool) -> anyhow::Result<()> {
    let stop = os::stop_signal()?;
    let hub = Hub::open().await?;
    hub.setup().config().await?.warnings().iter().for_each(|warning| note(warning));
    let server = Server::start(hub, listen).await?;
    let announced = if json {
        say_json(&server.addresses)
    } else {
        say(&format!("btw is serving. Open {}", server.addresses.url))
    };
    if listen.is_some_and(|it| !it.ip().is_loopback()) {
        note(
            "other machines can reach this address, unencrypted. Whoever has the key can start programs as you.",
        );
    }
    if announced.is_ok() {
        stop.await;
    }
    server.stop().await;
    Ok(announced?)
}

pub(super) async fn page() -> anyhow::Result<()> {
    let home = Home::find()?;
    let address = async { Connection::call(&home, || Call::Page).await?.receive::<String>().await };
    Ok(say(&address
        .await
        .context("no server is running, or it does not respond. Start one with `btw serve`.")?)?)
}

pub(super) async fn acp(harness: Option<String>) -> anyhow::Result<()> {
    let stop = os::stop_signal()?;
    let hub = Hub::open().await?;
    let config = hub.setup().config().await?;
    if let Some(name) = harness.as_deref().filter(|name| config.harness(name).is_none()) {
        provider::harness(name)?;
    }
    hub.keep_spares();
    hub.chats().recover().await?;
    tokio::select! {
        () = acp::serve_bytes(hub.clone(), harness, tokio::io::stdin(), tokio::io::stdout()) => {}
        () = stop => {}
    }
    hub.shutdown().await;
    Ok(())
}
