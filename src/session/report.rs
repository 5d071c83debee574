//! What is logged, counted and audited when a client is admitted, and when a connection ends.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Level;

use super::ending::Ending;
use super::entry::{Details, Entry};
use super::shared::Shared;
use super::table::SessionPermit;
use crate::audit::{End, Event, Record};
use crate::metrics::CloseReason;
use crate::policy::Origin;

pub enum Refused<'a> {
    /// It got no place in the session table.
    Connection(SocketAddr),
    Session(&'a SessionPermit),
}

/// What has yet to be said of a client that has been admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unreported {
    Nothing,
    /// The audit line waits for the dial, so that it names the broker and the source port.
    Admission,
    /// The log line waits until the broker serves the client, so that one that is turned away cannot flood the log.
    Opening,
}

pub(super) struct Report<'a> {
    shared: &'a Shared,
    session: Option<&'a Entry>,
    details: &'a Details,
}

/// For a connection that ends before it is a session. On a port that clusters share, it is no cluster's until it names one.
pub fn log_refusal(shared: &Shared, listener: SocketAddr, refused: Refused<'_>, ending: &Ending) {
    let (session, mut details) = match refused {
        Refused::Connection(client) => (None, Details::new(client, Origin::Client(client.ip()))),
        Refused::Session(permit) => (Some(&*permit.entry), permit.entry.details().clone()),
    };
    let state = shared.state.load();
    let choices = state.listeners.get(&listener).map_or(&[][..], Vec::as_slice);
    if let ([only], None) = (choices, &details.through) {
        details.through = Some(only.clone());
    }
    match (&details.through, choices.first()) {
        (Some((cluster, endpoint)), _) => cluster.series(*endpoint).count_close(ending.reason),
        (None, Some((any, _))) => any.metrics().count_close_without_cluster(ending.reason),
        (None, None) => {}
    }
    Report { shared, session, details: &details }.closed(ending);
}

impl<'a> Report<'a> {
    pub fn of(shared: &'a Shared, session: &'a Entry, details: &'a Details) -> Self {
        Self { shared, session: Some(session), details }
    }

    pub fn admitted(&self) {
        self.shared.audit.write(&self.record(Event::Admitted));
    }

    pub fn opened(&self) {
        self.log(&self.record(Event::Admitted));
    }

    pub fn closed(&self, ending: &Ending) {
        let of_session = |count: fn(&Entry) -> u64| self.session.map_or(0, count);
        let end = End {
            reason: ending.reason,
            detail: ending.detail.as_deref(),
            age_ms: of_session(|session| session.opened.elapsed().as_millis() as u64),
            bytes_to_broker: of_session(|session| session.bytes_to_broker.load(Relaxed)),
            bytes_to_client: of_session(|session| session.bytes_to_client.load(Relaxed)),
        };
        let left = Record { end: Some(end), ..self.record(Event::Left) };
        let decided = Record { entry: ending.entry.as_deref().or(left.entry), ..left };
        self.log(&decided);
        let event = match ending.reason {
            CloseReason::ClientLoginFailed => Some(Event::LoginFailed),
            reason => reason.is_refusal().then_some(Event::Refused),
        };
        if let Some(event) = event {
            let claimed = self.details.claim.as_ref().map(|claim| &claim.login);
            let mechanism = claimed.map(|login| &*login.mechanism).or(left.mechanism);
            let claimed_user = claimed.and_then(|login| login.user.as_deref());
            self.shared.audit.write(&Record { event, mechanism, claimed_user, ..decided });
            if let Some((cluster, _)) = &self.details.through {
                let admitted_by = self.details.identity.entry.as_ref().map(|entry| &entry.name);
                self.shared.quotas.count(cluster.name(), ending.entry.as_ref().or(admitted_by), event);
            }
        }
        if self.details.identity.is_admitted {
            self.shared.audit.write(&left);
        }
    }

    fn record(&self, event: Event) -> Record<'_> {
        let Details { client, through, broker, upstream_source, client_id, identity, .. } = self.details;
        Record {
            event,
            session: self.session.map(|session| session.id),
            cluster: through.as_ref().map(|(cluster, _)| &**cluster.name()),
            client: *client,
            client_id: client_id.as_deref(),
            certificate: identity.certificate.as_deref(),
            mechanism: identity.login.as_ref().map(|login| &*login.mechanism),
            user: identity.user(),
            claimed_user: None,
            entry: identity.entry_name(),
            acts_as: identity.acts_as(),
            broker: *broker,
            upstream_source: *upstream_source,
            end: None,
        }
    }

    fn log(&self, record: &Record<'_>) {
        let (end, message) = (record.end, if record.end.is_some() { "session closed" } else { "session opened" });
        macro_rules! log_at {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    cluster = record.cluster,
                    client = %record.client,
                    client_id = record.client_id,
                    broker = record.broker.map(|node| node.0),
                    upstream_port = record.upstream_source.map(|addr| addr.port()),
                    user = record.user,
                    subject = self.details.identity.subject(),
                    entry = record.entry,
                    reason = end.map(|end| end.reason.label()),
                    detail = end.and_then(|end| end.detail),
                    age_ms = end.map(|end| end.age_ms),
                    bytes_to_broker = end.map(|end| end.bytes_to_broker),
                    bytes_to_client = end.map(|end| end.bytes_to_client),
                    session = record.session,
                    "{message}"
                )
            };
        }
        match end.map(|end| end.reason) {
            Some(CloseReason::Probe) => log_at!(Level::DEBUG),
            Some(reason) if reason.is_fault() => log_at!(Level::WARN),
            _ => log_at!(Level::INFO),
        }
    }
}
