//! The page, built into the binary.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::guard::Guard;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! assets {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "index.html",
    "icon.svg",
    "page.css",
    "answer.css",
    "acp.js",
    "chat.js",
    "composer.js",
    "dialogs.js",
    "dom.js",
    "exchange.js",
    "log.js",
    "main.js",
    "markdown.js",
    "overlay.js",
    "permission.js",
    "rows.js",
    "side.js",
    "sidebar.js",
    "socket.js",
    "state.js",
    "thread.js",
    "transcript.js",
    "view.js",
];

pub(super) fn routes() -> Router<Arc<Guard>> {
    let login = Router::new().route("/login", post(login).get(check_key));
    ASSETS.iter().fold(login, |routes, &(name, content)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        routes.route(&format!("/{path}"), get(move || async move { respond(kind, content.into()) }))
    })
}

async fn login(State(guard): State<Arc<Guard>>, ticket: String) -> Response {
    match guard.redeem(&ticket) {
        Some(key) => respond("text/plain", key.into()),
        None => StatusCode::UNAUTHORIZED.into_response(),
    }
}

/// A page cannot see why its WebSocket was refused.
async fn check_key(State(guard): State<Arc<Guard>>, headers: HeaderMap, uri: Uri) -> StatusCode {
    if guard.has_key(&headers, &uri) { StatusCode::NO_CONTENT } else { StatusCode::UNAUTHORIZED }
}

fn respond(kind: &'static str, content: String) -> Response {
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, content).into_response()
}
