//! What each path answers.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::query::Query;
use super::status::{Filter, Status};
use super::{access, disconnect, page, refusal, scrape};
use crate::process::Server;
use crate::routing::{FailureKind, Probed};

/// The page may load its own files and nothing else, and no string can become markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const ON_EVERY_ANSWER: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

struct Context {
    server: Arc<Server>,
    handed_over: CancellationToken,
    metrics: Renderer,
    status: Renderer,
    disconnect: Renderer,
}

pub(super) fn router(server: Arc<Server>, handed_over: CancellationToken) -> Router {
    let context = Context {
        server,
        handed_over,
        metrics: Renderer::default(),
        status: Renderer::default(),
        disconnect: Renderer::default(),
    };
    page::router()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .route("/status", get(status))
        .route("/disconnect", post(end_sessions))
        .fallback((StatusCode::NOT_FOUND, "the paths are /, /healthz, /readyz, /metrics, /status and /disconnect\n"))
        .layer(axum::middleware::map_response(async |answer: Response| (ON_EVERY_ANSWER, answer)))
        .with_state(Arc::new(context))
}

async fn readiness(State(context): State<Arc<Context>>) -> (StatusCode, &'static str) {
    let clusters = Vec::from_iter(context.server.clusters().iter().map(|cluster| cluster.routes()));
    let is_of_dns = |address: &Probed| address.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Dns);
    // After an upgrade this process drains, but the address that was asked goes on serving.
    if context.server.is_draining() && !context.handed_over.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if clusters.iter().any(|routes| routes.health.ready) {
        (StatusCode::OK, "ready\n")
    } else if clusters.iter().any(|routes| !routes.health.reachable && routes.login_problem().is_some()) {
        (StatusCode::SERVICE_UNAVAILABLE, "kafgate's own login fails\n")
    } else if clusters.iter().any(|routes| routes.addresses().any(is_of_dns)) {
        (StatusCode::SERVICE_UNAVAILABLE, "no broker answers: their names do not resolve in DNS\n")
    } else if clusters.iter().any(|routes| routes.health.reachable && routes.brokers.values().any(|it| it.address.live))
    {
        (StatusCode::SERVICE_UNAVAILABLE, "no broker can be routed\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no broker answers\n")
    }
}

async fn metrics(State(context): State<Arc<Context>>) -> Response {
    let server = context.server.clone();
    let render = move || match scrape::render(&server) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, error),
    };
    context.metrics.run(render).await
}

async fn status(
    State(context): State<Arc<Context>>,
    Extension(via): Extension<access::Via>,
    headers: HeaderMap,
    extract::Query(query): extract::Query<Vec<(String, String)>>,
) -> Response {
    let server = context.server.clone();
    // The token's file may be on a slow volume, so it is read off the runtime too.
    let render = move || {
        if let Err(denial) = access::check(server.shared().state.load_full().config.admin.as_ref(), via, &headers) {
            return denial.into_response();
        }
        let status = Filter::of(Query::new(query)).and_then(|filter| Status::of(&server, &filter));
        status.map_or_else(|bad| refusal(StatusCode::BAD_REQUEST, bad), |status| axum::Json(status).into_response())
    };
    context.status.run(render).await
}

async fn end_sessions(
    State(context): State<Arc<Context>>,
    Extension(peer): Extension<IpAddr>,
    headers: HeaderMap,
    extract::Query(query): extract::Query<Vec<(String, String)>>,
) -> Response {
    let server = context.server.clone();
    context.disconnect.run(move || disconnect::answer(server.shared(), peer, &headers, Query::new(query))).await
}

/// Makes one answer at a time, on the blocking pool. Megabytes of text then delay no accept and no health check.
#[derive(Default)]
struct Renderer(Arc<Mutex<()>>);

impl Renderer {
    async fn run(&self, render: impl FnOnce() -> Response + Send + 'static) -> Response {
        let turn = self.0.clone().lock_owned().await;
        let rendered = tokio::task::spawn_blocking(move || {
            // The work goes on if its client leaves, so the work holds the lock.
            let _turn = turn;
            render()
        });
        rendered.await.unwrap_or_else(|error| refusal(StatusCode::INTERNAL_SERVER_ERROR, error))
    }
}
