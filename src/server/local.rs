//! The owner-only socket by which `btw ask` uses a running server, and so its spares.
//!
//! The caller sends one line and gets lines back. Closing its half cancels the question. The
//! format is private: the link to the socket is named for btw's version.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{Framed, LinesCodec};

use super::site::Site;
use crate::host::home::Home;
use crate::host::inquiry::Inquiry;
use crate::os::{self, socket};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// Answered by the chunks.
    Ask(Inquiry),
    Warm(Inquiry),
    /// Answered by a fresh address of the page.
    Page,
}

/// How callers find the socket. Of several servers, the newest has it.
pub(super) struct Link {
    path: PathBuf,
    socket: PathBuf,
}

impl Link {
    fn path(home: &Home) -> PathBuf {
        home.data.join(concat!("server-", env!("CARGO_PKG_VERSION")))
    }

    pub fn publish(home: &Home, socket: &Path) -> Result<Self> {
        let path = Self::path(home);
        let _ = fs::remove_file(&path);
        os::symlink(socket, &path).map_err(|cause| Error::storage(&path, cause))?;
        Ok(Self { path, socket: socket.into() })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if fs::read_link(&self.path).is_ok_and(|target| target == self.socket) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub(crate) struct Connection(Framed<socket::Stream, LinesCodec>);

impl Connection {
    /// `None` if no server is running.
    pub async fn call(home: &Home, call: impl FnOnce() -> Call) -> Option<Self> {
        let stream = socket::connect(&fs::read_link(Link::path(home)).ok()?).await.ok()?;
        let mut connection = Self(Framed::new(stream, LinesCodec::new()));
        connection.send(&call()).await?;
        Some(connection)
    }

    /// `None` once the other side has closed. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next().await?.ok()?).ok()
    }

    /// Cancels the question. Its last chunk still arrives.
    pub async fn cancel(&mut self) {
        let _ = self.0.get_mut().shutdown().await;
    }

    async fn send(&mut self, message: &impl Serialize) -> Option<()> {
        self.0.send(serde_json::to_string(message).ok()?).await.ok()
    }
}

pub(super) async fn serve(site: Arc<Site>, stream: socket::Stream) {
    let mut caller = Connection(Framed::new(stream, LinesCodec::new()));
    match caller.receive().await {
        Some(Call::Ask(request)) => {
            let (mut answer, mut is_cancelled) = (site.hub.answer(request).await, false);
            loop {
                tokio::select! {
                    chunk = answer.next() => {
                        let Some(chunk) = chunk else { return };
                        caller.send(&chunk).await;
                    }
                    _ = caller.0.next(), if !is_cancelled => {
                        is_cancelled = true;
                        answer.cancel();
                    }
                }
            }
        }
        Some(Call::Warm(request)) => site.hub.warm(request).await,
        Some(Call::Page) => drop(caller.send(&site.page_address()).await),
        None => {}
    }
}
