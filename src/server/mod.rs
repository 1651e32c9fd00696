//! The front ends of `btw serve`: the pane WebSocket, ACP, the page and the local socket.

pub(crate) mod acp;
mod commands;
mod guard;
pub(crate) mod local;
mod markdown;
mod page;
mod pane;
mod terminal;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use serde::Serialize;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::acp::Origin;
use self::guard::Guard;
use crate::os::{self, socket};
use crate::{Btw, Error, ErrorKind, Result};

/// Room for the largest snapshot with its JSON escapes, so that one just past its own limit
/// gets an answer that says so.
const MAX_MESSAGE_BYTES: usize = 40 << 20;
const MAX_CONNECTIONS: usize = 128;
/// How long clients have to take their last chunks.
const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Server {
    pub addresses: Addresses,
    shared: Arc<Shared>,
    link: local::Link,
    _sockets: TempDir,
}

#[derive(Serialize)]
pub(crate) struct Addresses {
    /// The page.
    pub url: String,
    /// The pane WebSocket, with the key.
    pub ws: String,
    /// ACP.
    pub socket: PathBuf,
}

struct Shared {
    btw: Btw,
    guard: Guard,
    address: SocketAddr,
    connections: Arc<Semaphore>,
    tasks: TaskTracker,
    /// Set once every answer has had its last chunk.
    closing: CancellationToken,
}

impl Server {
    pub async fn start(btw: Btw, listen: SocketAddr) -> Result<Self> {
        let guard = Guard::new(&btw.host().home.data, btw.host().config()?.server.allowed_origins)?;
        let cannot_listen = |cause| {
            let message = format!(
                "cannot listen on {listen}: {cause}. Choose another address with --listen."
            );
            Error::new(ErrorKind::BadRequest, message)
        };
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let address = reachable(listener.local_addr().map_err(cannot_listen)?);
        btw.keep_spares();
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let (tasks, closing) = Default::default();
        let shared = Arc::new(Shared { btw, guard, address, connections, tasks, closing });

        let sockets = socket_folder(&shared.btw)?;
        let (acp_socket, local_socket) = (sockets.path().join("acp"), sockets.path().join("ask"));
        shared.accept(socket::listen(&acp_socket)?, |shared, stream| async move {
            let (input, output) = stream.into_split();
            shared
                .closing
                .run_until_cancelled(acp::serve_bytes(shared.btw.clone(), None, input, output))
                .await;
        });
        shared.accept(socket::listen(&local_socket)?, local::serve);
        let link = local::Link::publish(&shared.btw.host().home, &local_socket)?;

        let routes = Router::new()
            .route("/ws", get(upgrade))
            .route("/acp", get(upgrade))
            .merge(page::routes());
        let routes = routes
            .layer(axum::middleware::from_fn_with_state(Arc::clone(&shared), guard::check_site));
        let service = routes
            .with_state(Arc::clone(&shared))
            .into_make_service_with_connect_info::<SocketAddr>();
        // Chunks are small, and Nagle's algorithm would hold each back for up to 40 ms.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(
            shared
                .closing
                .clone()
                .run_until_cancelled_owned(axum::serve(listener, service).into_future()),
        );

        let ws = format!("ws://{address}/ws?authkey={}", shared.guard.key());
        let addresses = Addresses { url: shared.page_address(), ws, socket: acp_socket };
        Ok(Self { addresses, shared, link, _sockets: sockets })
    }

    /// Ends every answer with its terminal chunk, and leaves no process.
    pub async fn stop(self) {
        drop(self.link);
        self.shared.btw.shutdown().await;
        self.shared.closing.cancel();
        self.shared.tasks.close();
        let _ = tokio::time::timeout(FAREWELL, self.shared.tasks.wait()).await;
    }
}

impl Shared {
    fn page_address(&self) -> String {
        format!("http://{}/#{}", self.address, self.guard.issue_ticket())
    }

    fn accept<F>(
        self: &Arc<Self>,
        listener: socket::Listener,
        serve: fn(Arc<Self>, socket::Stream) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let (shared, mut listener) = (Arc::clone(self), listener);
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            loop {
                let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
                // Past the limit, further callers wait in the socket's backlog.
                let permit = Arc::clone(&shared.connections).acquire_owned().await;
                let serving = serve(Arc::clone(&shared), stream);
                shared.tasks.spawn(async move {
                    serving.await;
                    drop(permit);
                });
            }
        }));
    }
}

async fn upgrade(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    socket: Result<WebSocketUpgrade, axum::extract::ws::rejection::WebSocketUpgradeRejection>,
) -> Response {
    if !shared.guard.has_key(&headers, &uri) {
        return (
            StatusCode::UNAUTHORIZED,
            "The key is wrong or missing. `btw serve --json` prints it.\n",
        )
            .into_response();
    }
    let Ok(permit) = Arc::clone(&shared.connections).try_acquire_owned() else {
        return (
            StatusCode::SERVICE_UNAVAILABLE,
            "btw is busy: too many connections. Close one.\n",
        )
            .into_response();
    };
    let socket = match socket {
        Ok(socket) => socket.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES),
        Err(rejection) => return rejection.into_response(),
    };
    let is_app = peer.ip().to_canonical().is_loopback() && guard::is_own_page(&headers);
    let origin = if is_app { Origin::App } else { Origin::Remote };
    socket.read_buffer_size(16 << 10).on_upgrade(move |socket| {
        shared.tasks.clone().track_future(async move {
            if uri.path() == "/acp" {
                shared
                    .closing
                    .run_until_cancelled(acp::serve_socket(shared.btw.clone(), origin, socket))
                    .await;
            } else {
                pane::serve(&shared, socket).await;
            }
            drop(permit);
        })
    })
}

/// Where a client on this machine finds a server that listens on `bound`.
fn reachable(mut bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() {
        bound.set_ip(if bound.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    bound
}

/// In the data folder, unless its path leaves no room for a socket's.
fn socket_folder(btw: &Btw) -> Result<TempDir> {
    let own = btw.host().run_folder();
    let fits = own.join("12345678/acp").as_os_str().len() <= socket::MAX_PATH_BYTES;
    if fits { os::scratch_folder(own, "") } else { os::scratch_folder("/tmp".as_ref(), "btw-") }
}
