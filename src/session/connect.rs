//! Dials what the router has chosen for a session.

use std::time::{Duration, Instant};

use super::ending::Ending;
use crate::addr::NodeId;
use crate::cluster::{ClusterHandle, dial_failure};
use crate::config::{Mode, VipLanding};
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::net::dial::{Caller, DialError};
use crate::routing::{Decision, Endpoint, Event, FailureKind, Refusal, Route, Source};

/// How long one broker may hold up a bootstrap session while there are others to try.
const BOOTSTRAP_ATTEMPT: Duration = Duration::from_secs(2);

pub(super) struct Connected {
    pub stream: Stream,
    /// `None` for a seed or an unconfirmed address, which may be any broker.
    pub node: Option<NodeId>,
    pub source: Source,
    pub borrowed: bool,
}

pub(super) async fn connect(
    cluster: &ClusterHandle,
    endpoint: Endpoint,
    caller: Caller<'_>,
    may_borrow: bool,
) -> Result<Connected, Ending> {
    let (view, decision) = cluster.route(endpoint, may_borrow).await;
    let (routes, borrowed) = match decision {
        Decision::Dial(routes) => (routes, false),
        Decision::Borrow(routes) => (routes, true),
        Decision::Refuse(refusal) => return Err(refuse(cluster, endpoint, &refusal)),
    };
    // A floating address stays with its broker for as long as that one answers at all.
    let floats = view.settings.config.mode == Mode::SharedVip(VipLanding::Floating);
    let mut ending = Ending::from(CloseReason::DialFailed);
    // Nothing has been sent yet, so trying the next broker is no replay.
    let mut routes = routes.into_iter().peekable();
    while let Some(Route { node, target }) = routes.next() {
        let source = Source { target, generation: view.routes.generation, at: Instant::now() };
        let patience = if routes.peek().is_some() && !floats { BOOTSTRAP_ATTEMPT } else { Duration::MAX };
        match tokio::time::timeout(patience, view.settings.dial(caller, &source.target)).await {
            Ok(Ok(stream)) => return Ok(Connected { stream, node, source, borrowed }),
            Ok(Err(error @ DialError::ForeignSource(_))) => return Err(Ending::new(CloseReason::DialFailed, error)),
            // A firewall may keep out this source alone, or the broker refuse this certificate. So a probe decides
            // whether the broker is down, and no other session waits for it.
            Ok(Err(error)) if !caller.is_clusters() => {
                let failure = dial_failure(error);
                let detail = format_args!("with the client entry's source or certificate: {failure}");
                ending = Ending::new(reason_for(failure.kind), detail);
                cluster.tell(Event::Closed(source));
            }
            Ok(Err(error)) => {
                cluster.series(node.map_or(Endpoint::Bootstrap, Endpoint::Node)).dial_failures.inc();
                let failure = dial_failure(error);
                ending = Ending::new(reason_for(failure.kind), failure);
                cluster.tell(Event::Lost(source));
            }
            Err(_) => cluster.tell(Event::Closed(source)),
        }
    }
    Err(ending)
}

/// A session that is refused because a probe has just failed ends as its own dial would have.
fn refuse(cluster: &ClusterHandle, endpoint: Endpoint, refusal: &Refusal) -> Ending {
    let reason = match refusal {
        Refusal::BrokerDown(failure) | Refusal::ClusterDown(_, failure) => reason_for(failure.kind),
        _ => CloseReason::NoRoute,
    };
    if matches!(reason, CloseReason::DialFailed | CloseReason::BrokerTls) {
        cluster.series(endpoint).dial_failures.inc();
    }
    Ending::new(reason, refusal)
}

fn reason_for(failure: FailureKind) -> CloseReason {
    match failure {
        FailureKind::Dns | FailureKind::Unreachable | FailureKind::Dial => CloseReason::DialFailed,
        FailureKind::Tls => CloseReason::BrokerTls,
        FailureKind::NotKafka => CloseReason::BrokerNotKafka,
        _ => CloseReason::NoRoute,
    }
}
