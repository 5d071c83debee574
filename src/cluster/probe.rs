//! Asks one target who is there and what its cluster looks like, and keeps the connection for the next time.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::handle::{ClusterHandle, Message};
use super::loops::leads_back;
use super::settings::Settings;
use crate::client::{Api, BrokerIdentity, ClientError, Connection};
use crate::config::ClientTls;
use crate::net::dial::{Caller, DialError, Purpose, Stage, TunnelError};
use crate::net::{Stream, is_among_last};
use crate::routing::{Event, Failure, FailureKind, Outcome, Probe, Question, Report, Source, Unroutable};
use crate::wire::api::API_VERSIONS;

/// Learning that a broker wants a login leaves a failed one in its log, so it is not learned at every probe.
const LOGIN_RECHECK: Duration = Duration::from_secs(300);
/// An open connection says nothing of where a balancer sends new ones, so it is not kept for ever.
const LONGEST_KEPT: Duration = Duration::from_secs(60);

/// The task that probes one target. Dropping it closes the connection.
pub(super) struct Prober {
    next: watch::Sender<Option<Probe>>,
    _task: AbortOnDropHandle<()>,
}

struct Task {
    settings: Arc<Settings>,
    own_id: u32,
    /// A probe on an open connection costs a broker no handshake and no login.
    kept: Option<(Connection, Instant)>,
    resolved: Vec<SocketAddr>,
    hops: Option<usize>,
    login_needed: Option<(Instant, Failure)>,
}

impl Prober {
    pub fn start(cluster: &ClusterHandle, settings: Arc<Settings>) -> Self {
        let (next, probes) = watch::channel(None);
        let task =
            Task { settings, own_id: cluster.id, kept: None, resolved: Vec::new(), hops: None, login_needed: None };
        Self { next, _task: AbortOnDropHandle::new(tokio::spawn(task.run(probes, cluster.inbox.clone()))) }
    }

    pub fn ask(&self, probe: Probe) {
        self.next.send_replace(Some(probe));
    }
}

impl Task {
    async fn run(mut self, mut probes: watch::Receiver<Option<Probe>>, router: mpsc::Sender<Message>) {
        loop {
            let is_lost = tokio::select! {
                _ = probes.changed() => false,
                Some(()) = async { self.kept.as_mut()?.0.closed().await; Some(()) } => true,
            };
            let Some(probe) = probes.borrow().clone() else { return };
            let event = if is_lost {
                // The broker may be going down, and its address to another.
                self.kept = None;
                Event::Lost(Source { at: Instant::now(), ..probe.source })
            } else {
                let outcome = Box::pin(self.probe(&probe)).await.unwrap_or_else(Outcome::Failed);
                Event::Probed(probe.source, Report { outcome, resolved: self.resolved.clone(), hops: self.hops })
            };
            let _ = router.send(Message::Event(event)).await;
        }
    }

    async fn probe(&mut self, probe: &Probe) -> Result<Outcome, Failure> {
        let (settings, target) = (self.settings.clone(), &probe.source.target);
        self.hops = None;
        let (kept, earlier) = (self.kept.take(), std::mem::take(&mut self.resolved));
        let purpose = match probe.question {
            Question::MapOnNewConnection => Purpose::Dial,
            _ if earlier.is_empty() => Purpose::Retry,
            _ => Purpose::Probe,
        };
        let resolved = settings.dialer.resolve(target.dialled(), purpose).await.map_err(dial_failure)?;
        self.resolved.clone_from(&resolved);
        self.resolved.sort();
        if leads_back(&settings, probe, &self.resolved) {
            return Err(loop_failure());
        }
        let dial = || settings.dialer.dial_as(Caller::default(), target.real(), target.dialled(), &resolved);
        if settings.config.tls == ClientTls::Passthrough {
            return dial().await.map(|_| Outcome::Alive).map_err(dial_failure);
        }

        let may_reuse = probe.question != Question::MapOnNewConnection && self.resolved == earlier;
        if let Some(kept) = kept.filter(|(_, since)| may_reuse && since.elapsed() < LONGEST_KEPT) {
            match self.ask(kept, probe, probe.question).await {
                // Brokers and balancers close old connections, which says nothing of new ones.
                Err(ClientError::Closed | ClientError::Io(_) | ClientError::Tls(_)) => {}
                answered => return answered.map_err(of_broker),
            }
        }
        let connection = self.open(dial().await.map_err(dial_failure)?, probe).await?;
        self.ask((connection, Instant::now()), probe, Question::Map).await.map_err(of_broker)
    }

    async fn open(&mut self, stream: Stream, probe: &Probe) -> Result<Connection, Failure> {
        let (target, authenticator) = (&probe.source.target, self.settings.authenticator.as_ref());
        let mut connection = Connection::adopt(stream).await.map_err(of_first_request)?;
        if connection.kafgates().any(|id| id == self.own_id) {
            return Err(loop_failure());
        }
        self.hops = Some(connection.kafgates().count());
        match (authenticator, &self.login_needed) {
            (Some(authenticator), _) => authenticator.ready(&[target.real()]).await.map_err(of_broker)?,
            (None, Some((since, failure))) if since.elapsed() < LOGIN_RECHECK => return Err(failure.clone()),
            (None, _) => {}
        }
        let logged_in = connection.start(target.real(), authenticator).await.map_err(of_broker);
        let needed = logged_in.clone().err().filter(|failure| failure.kind == FailureKind::LoginNeeded);
        self.login_needed = needed.map(|failure| (Instant::now(), failure));
        connection.set_timeout(self.settings.config.upstream.connect_timeout);
        logged_in.map(|()| connection)
    }

    async fn ask(
        &mut self,
        mut kept: (Connection, Instant),
        probe: &Probe,
        question: Question,
    ) -> Result<Outcome, ClientError> {
        let (connection, cluster) = (&mut kept.0, &self.settings.config);
        self.hops = Some(connection.kafgates().count());
        let outcome = if question == Question::Alive {
            connection.ping().await.map(|()| Outcome::Alive)?
        } else {
            let map = connection.cluster_map().await?;
            let node = match probe.source.target.listed_in(cluster, &map)[..] {
                [] => probe.expected,
                [node] => Some(node),
                _ => None,
            };
            match node.filter(|_| !cluster.leaderless).zip(map.cluster_id.as_deref()) {
                Some((node, id)) if connection.check_identity(id, node).await? == BrokerIdentity::Wrong => {
                    return Ok(Outcome::WrongBroker(map));
                }
                _ => Outcome::Map(map),
            }
        };
        // Brokers may be learned while sessions hold all that was free, and health checks must still get through.
        self.kept = Some(kept).filter(|(connection, _)| !is_among_last(connection.stream().tcp()));
        Ok(outcome)
    }
}

fn loop_failure() -> Failure {
    Failure::new(FailureKind::LeadsBack, Unroutable::LeadsBack)
}

/// The same for a probe's dial and a session's.
pub fn dial_failure(error: DialError) -> Failure {
    let kind = match &error {
        DialError::Unresolvable { .. } | DialError::TimedOut { stage: Stage::Resolving, .. } => FailureKind::Dns,
        DialError::Refused { .. }
        | DialError::Unreachable { .. }
        | DialError::TimedOut { stage: Stage::Connecting, .. }
        | DialError::Tunnel { cause: TunnelError::Declined(_) | TunnelError::Closed, .. } => FailureKind::Unreachable,
        DialError::Tls { .. } => FailureKind::Tls,
        _ => FailureKind::Dial,
    };
    Failure::new(kind, error)
}

/// Every client starts with the same request, and would fare the same.
fn of_first_request(error: ClientError) -> Failure {
    let kind = match error {
        ClientError::ClosedAtOnce | ClientError::Io(_) | ClientError::TimedOut { api: Api(API_VERSIONS), .. } => {
            FailureKind::Silent
        }
        ClientError::Tls(_) => FailureKind::Tls,
        ClientError::Broker { .. } => FailureKind::NoMap,
        _ => FailureKind::NotKafka,
    };
    Failure::new(kind, error)
}

fn of_broker(error: ClientError) -> Failure {
    let kind = match error {
        ClientError::SaslRequired { .. } => FailureKind::LoginNeeded,
        ClientError::MechanismNotEnabled { .. }
        | ClientError::SaslNotExpected
        | ClientError::LoginRejected { .. }
        | ClientError::LoginPaused { .. }
        | ClientError::NoCredentials(_) => FailureKind::LoginFailed,
        _ => FailureKind::NoMap,
    };
    Failure::new(kind, error)
}
