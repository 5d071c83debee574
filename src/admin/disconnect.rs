//! `POST /disconnect`, which ends the sessions that its query selects.

use std::net::IpAddr;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{info, warn};

use super::query::{BadQuery, Query};
use super::selection::{Selection, Who};
use super::{access, refusal};
use crate::config::Cluster;
use crate::session::Shared;

#[derive(Debug, Serialize, Deserialize)]
pub struct Disconnected {
    pub sessions: usize,
}

/// Each call is audited, refused ones too. It may block, on the token's file.
pub(super) fn answer(shared: &Shared, caller: IpAddr, headers: &HeaderMap, query: Query) -> Response {
    let state = shared.state.load_full();
    let note_refusal = |detail: String| {
        warn!(%caller, detail, "disconnect refused");
        shared.audit.write_event("disconnect_refused", json!({ "caller": caller, "detail": detail }));
    };
    if let Err(denial) = access::check_for_change(state.config.admin.as_ref(), headers) {
        note_refusal(denial.to_string());
        return denial.into_response();
    }
    match end_sessions(shared, &state.config.clusters, query) {
        Ok((selection, sessions)) => {
            let Selection { cluster, user, subject, entry, client } = &selection;
            info!(%caller, cluster, user, subject, entry, client, sessions, "disconnect");
            let fields = json!({ "caller": caller, "selected": selection, "sessions": sessions });
            shared.audit.write_event("disconnect", fields);
            axum::Json(Disconnected { sessions }).into_response()
        }
        Err(bad) => {
            note_refusal(bad.to_string());
            refusal(StatusCode::BAD_REQUEST, bad)
        }
    }
}

fn end_sessions(shared: &Shared, clusters: &[Cluster], mut query: Query) -> Result<(Selection, usize), BadQuery> {
    let selection = Selection::take(&mut query)?;
    query.finish()?;
    if !selection.names_clients() {
        return Err(BadQuery("say whose sessions to end, with user, subject, entry or client".to_owned()));
    }
    let selected = selection.check(clusters)?;
    let ended = shared.sessions.disconnect(|session| selected.matches(&Who::of(session)));
    Ok((selection, ended))
}
