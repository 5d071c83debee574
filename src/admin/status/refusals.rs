//! One row of the latest refusals and failed logins.

use std::net::SocketAddr;

use humantime::format_rfc3339_millis;
use serde::{Deserialize, Serialize};

use super::seconds;
use crate::addr::NodeId;
use crate::admin::text::shown;
use crate::audit::LatestRefusal;

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// Of the last one, as are `age_seconds`, the client's port and id, `broker` and `detail`.
    pub time: String,
    pub age_seconds: f64,
    pub first_time: String,
    pub count: u64,
    pub cluster: Option<String>,
    pub client: SocketAddr,
    pub client_id: Option<String>,
    /// Only if the broker had accepted it.
    pub user: Option<String>,
    pub subject: Option<String>,
    pub entry: Option<String>,
    pub broker: Option<NodeId>,
    pub reason: String,
    pub detail: Option<String>,
}

impl From<&LatestRefusal> for Refusal {
    fn from(refusal: &LatestRefusal) -> Self {
        Self {
            time: format_rfc3339_millis(refusal.last).to_string(),
            age_seconds: seconds(refusal.last.elapsed().unwrap_or_default()),
            first_time: format_rfc3339_millis(refusal.first).to_string(),
            count: refusal.count,
            cluster: refusal.cluster.as_deref().map(str::to_owned),
            client: refusal.client,
            client_id: refusal.client_id.as_deref().map(shown),
            user: refusal.user.as_deref().map(shown),
            subject: refusal.subject.as_deref().map(shown),
            entry: refusal.entry.as_deref().map(str::to_owned),
            broker: refusal.broker,
            reason: refusal.reason.label().to_owned(),
            detail: refusal.detail.as_deref().map(shown),
        }
    }
}
