//! `btw serve`.

use std::net::SocketAddr;

use crate::cli::draw::output::{note, say, say_json};
use crate::server::Server;
use crate::{Btw, os};

pub(in crate::cli) async fn run(listen: Option<SocketAddr>, json: bool) -> anyhow::Result<()> {
    let stop = os::stop_signal()?;
    let btw = Btw::open().await?;
    btw.setup().config().await?.warnings().iter().for_each(|warning| note(warning));
    let server = Server::start(btw, listen).await?;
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
