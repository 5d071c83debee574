//! A session from its arrival to its close: the pump's runs, and what happens between them.

use std::net::SocketAddr;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::admission::Admission;
use super::ending::Ending;
use super::host::SessionHost;
use super::placement::move_to_other_thread;
use super::pump::{Pause, Pump};
use super::report::{Report, Unreported};
use super::shared::Shared;
use super::table::SessionPermit;
use crate::client::Authenticator;
use crate::cluster::ClusterHandle;
use crate::config::ScramHash;
use crate::metrics::CloseReason;
use crate::net::{Buffer, Stream};
use crate::routing::{Endpoint, Event};
use crate::wire::sasl::PROBE_MECHANISM;

/// A connection whose handshake is done, and that nothing known so far rules out.
pub struct Arrived {
    pub stream: Stream,
    /// The first of the stream's bytes, if they have been read already.
    pub peeked: Buffer,
    pub cluster: Arc<ClusterHandle>,
    pub endpoint: Endpoint,
    pub admission: Admission,
}

pub struct Session {
    /// First, so that its sockets have closed by the time that its permit is free.
    pub(super) pump: Pump,
    pub(super) host: SessionHost,
    /// A broker lets a session renew its login only as the same user.
    pub(super) logged_in_with: Option<Authenticator>,
    /// And only with the same mechanism.
    pub(super) token_hash: Option<ScramHash>,
}

impl Session {
    pub fn new(shared: Arc<Shared>, listener: SocketAddr, arrived: Arrived, permit: SessionPermit) -> Self {
        let Arrived { stream, peeked, cluster, endpoint, admission } = arrived;
        let pump = Pump::new(stream, peeked, admission.purpose(), permit.entry.opened);
        let mut host = SessionHost::new(shared, listener, cluster, endpoint, permit, admission);
        host.note_reached();
        Self { pump, host, logged_in_with: None, token_hash: None }
    }

    /// All that is not the pump's run is boxed, so that an idle session's task has no room set aside for it.
    pub async fn run(&mut self) {
        loop {
            let step = match self.pump.run(&mut self.host).await {
                Continue(pause) => Box::pin(self.attend(pause)),
                Break(ending) => return self.close(ending),
            };
            step.await;
        }
    }

    async fn attend(&mut self, pause: Pause) {
        let step = match pause {
            Pause::NeedsBroker => self.attach_broker().await,
            Pause::LoginDue => self.renew_login().await,
            Pause::Move => return self.change_thread().await,
            Pause::LoggedIn => Err(self.learn_routes().await),
        };
        if let Err(ending) = step {
            self.pump.refuse(ending);
        }
    }

    async fn change_thread(&mut self) {
        move_to_other_thread().await;
        self.host.permit.entry.wake_this_task().await;
        self.host.traffic = self.host.series.of_this_thread();
        self.pump.adopt_by_this_thread();
    }

    fn close(&mut self, mut ending: Ending) {
        use CloseReason::*;
        let Self { host, pump, .. } = self;
        let broker_has_closed = matches!(ending.reason, BrokerClosed | BrokerReset);
        let details = host.permit.entry.details();
        // Another kafgate may only have asked which mechanisms there are.
        let is_probe = details.claim.as_ref().is_some_and(|claim| *claim.login.mechanism == *PROBE_MECHANISM);
        let failed_login = pump.relay.failed_login(broker_has_closed).filter(|_| !is_probe);
        if let Some(failure) = failed_login
            && (broker_has_closed || matches!(ending.reason, ClientClosed | ClientReset | ClientSasl))
        {
            let entry = details.claim.as_ref().and_then(|claim| Some(claim.entry.as_ref()?.name.clone()));
            ending = Ending { entry, ..Ending::new(ClientLoginFailed, failure) };
        }
        // Brokers also close on clients that do not log in, and those must change nothing.
        let broker_left =
            matches!(ending.reason, BrokerClosed | BrokerReset | BrokerUnreachable) && pump.relay.has_served();
        if let Some(source) = host.source.take().filter(|_| broker_left || ending.reason == LoginFailed) {
            host.cluster.tell(Event::Closed(source));
        }
        if ending.reason == DrainDeadline {
            host.shared.cut_at_deadline.fetch_add(1, Relaxed);
        }
        host.series.count_close(ending.reason);
        let report = Report::of(&host.shared, &host.permit.entry, &details);
        if host.unreported == Unreported::Admission {
            report.admitted();
        }
        report.closed(&ending);
    }
}
