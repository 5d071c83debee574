//! The admin listener: health, metrics, status and the status page. Only `/disconnect` changes anything.

mod access;
mod connections;
mod disconnect;
mod endpoints;
mod page;
mod query;
mod scrape;
mod selection;
pub mod status;
mod text;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use disconnect::Disconnected;
pub use selection::Selection;

use crate::process::Server;

/// Enough to answer a health check that came just before the exit.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

/// It serves on the runtime that accepts Kafka connections, so `/healthz` shows that this runtime works.
pub struct AdminListener {
    closed: CancellationToken,
    tasks: TaskTracker,
}

impl AdminListener {
    /// Does nothing if the config has no admin listener.
    pub fn start(server: &Arc<Server>) -> io::Result<Self> {
        let (closed, tasks) = (CancellationToken::new(), TaskTracker::new());
        if let Some(socket) = server.admin_listener()? {
            let router = endpoints::router(server.clone(), closed.clone());
            let listener = tokio::net::TcpListener::from_std(socket)?;
            let accepting = connections::accept(listener, server.clone(), router, tasks.clone());
            tasks.spawn(closed.clone().run_until_cancelled_owned(accepting));
        }
        Ok(Self { closed, tasks })
    }

    /// Leaves new connections to the process that has taken over the socket.
    pub fn hand_over(&self) {
        self.closed.cancel();
    }

    /// Stops accepting, and gives the requests under way a moment to end.
    pub async fn finish(self) {
        self.closed.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(LAST_ANSWERS, self.tasks.wait()).await;
    }
}

fn refusal(code: StatusCode, cause: impl std::fmt::Display) -> Response {
    (code, format!("{cause}\n")).into_response()
}
