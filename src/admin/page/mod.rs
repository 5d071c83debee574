//! The status page's files, which are built into the binary. They hold no data, so they need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

/// The path, the media type and the text of each file.
macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        [$($((concat!("/", $name), concat!($kind, "; charset=utf-8"), include_str!($name)),)+)+]
    };
}

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let parts = files! {
        "text/javascript": "cluster.js", "dom.js", "fold.js", "format.js", "freshness.js", "header.js", "health.js";
        "text/javascript": "main.js", "notes.js", "picture.js", "poller.js", "rates.js", "refusals.js", "sessions.js";
        "text/javascript": "totals.js", "users.js", "view.js", "wires.js";
        "text/css": "header.css", "picture.css", "sessions.css", "style.css", "summary.css";
        "image/svg+xml": "icon.svg";
    };
    let index = Router::new().route("/", get(axum::response::Html(include_str!("index.html"))));
    parts.into_iter().fold(index, |router, (path, kind, text)| router.route(path, get(([(CONTENT_TYPE, kind)], text))))
}
