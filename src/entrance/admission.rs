//! Who gets in, and at which endpoint: the PROXY header, `allow`, limits, TLS, and the client entries.

use std::net::SocketAddr;
use std::sync::Arc;

use humantime::format_duration;

use super::client_hello::{expect_tls, read_server_name};
use super::peek::peek_more;
use super::proxy_header::read_proxy_header;
use super::session_limit::{refusal, session_limit};
use crate::cluster::ClusterHandle;
use crate::config::ClientTls;
use crate::metrics::CloseReason;
use crate::net::tls::{Leg, TlsStream, explain};
use crate::net::{Arrival, Buffer, Stream, set_options};
use crate::policy::{Origin, allows, is_balancer};
use crate::routing::{Endpoint, endpoints};
use crate::session::{Admission, Arrived, Ending, SessionPermit, Shared};

pub(super) async fn admit(
    shared: &Shared,
    listener: SocketAddr,
    tcp: std::net::TcpStream,
    permit: &SessionPermit,
) -> Result<Arrived, Ending> {
    let state = shared.state.load_full();
    let limits = &state.config.limits;
    let choices =
        state.listeners.get(&listener).filter(|choices| !choices.is_empty()).ok_or(CloseReason::Reconfigured)?;
    let arrival = Arrival::new(tcp).map_err(|error| Ending::of_error(Leg::Client, &error))?;
    let handshake = shake_hands(arrival, choices, permit, shared);
    tokio::time::timeout(limits.handshake_timeout, handshake).await.unwrap_or_else(|_| {
        let limit = format_duration(limits.handshake_timeout);
        let detail =
            format!("the PROXY header or the TLS handshake took longer than limits.handshake_timeout ({limit})");
        Err(Ending::new(CloseReason::HandshakeTimeout, detail))
    })
}

async fn shake_hands(
    mut arrival: Arrival,
    choices: &[(Arc<ClusterHandle>, Endpoint)],
    permit: &SessionPermit,
    shared: &Shared,
) -> Result<Arrived, Ending> {
    let peer = permit.entry.details().client;
    let behind_balancer = matches!(permit.entry.details().origin, Origin::Balancer(_));
    let (client, counted) = if behind_balancer {
        // A header that names no client is for a connection of the balancer's own.
        let client = read_proxy_header(&mut arrival).await?.unwrap_or(peer);
        (client, permit.identify(client, session_limit(shared)))
    } else {
        (peer, Ok(()))
    };

    // A cluster that shares the port, but does not list the balancer, must not take its word.
    let check_address = |cluster: &ClusterHandle| {
        let settings = cluster.settings();
        if !allows(&settings.config, client.ip()) || is_balancer(&settings.config, peer.ip()) != behind_balancer {
            return Err(Ending::not_allowed(client.ip()));
        }
        Ok(settings.rules.check_address(client.ip())?)
    };
    if let Some(Err(ending)) = choices.iter().map(|(cluster, _)| check_address(cluster)).reduce(Result::or) {
        // A health check that only connects needs no place in `allow` or in an entry, and is no fault.
        if behind_balancer && client.ip() == peer.ip() && arrival.peeked.is_empty() {
            peek_more(&mut arrival, ending.reason).await?;
        }
        return Err(ending);
    }
    counted.map_err(refusal)?;

    let (mut cluster, mut endpoint) = choices[0].clone();
    if cluster.config().tls != ClientTls::Off {
        expect_tls(&mut arrival).await?;
    }
    if endpoint == Endpoint::ByName {
        (cluster, endpoint) = find_endpoint(choices, read_server_name(&mut arrival).await?)?;
    }
    permit.entry.details().through = Some((cluster.clone(), endpoint));
    if choices.len() > 1 {
        check_address(&cluster)?;
    }
    let settings = cluster.settings();
    let in_cluster = shared.quotas.enter_cluster(cluster.name(), settings.config.sessions)?;
    set_options(&arrival.tcp, settings.config.dead_peer_timeout)
        .map_err(|error| Ending::of_error(Leg::Client, &error))?;
    // Read before the handshake's own settings, so that a change in between is noticed.
    let trust_id = settings.tls.as_ref().map(|tls| tls.trust_id());
    let (stream, peeked) = match settings.tls.as_ref().map(|tls| tls.config()) {
        None => (Stream::Plain(arrival.tcp), arrival.peeked),
        Some(config) => {
            let refused = |error| Ending::new(CloseReason::ClientTls, explain(&error, Leg::Client));
            (Stream::Tls(TlsStream::accept(arrival, config).await.map_err(refused)?), Buffer::default())
        }
    };
    let admission = Admission::new(&stream, settings, &permit.entry, in_cluster, trust_id)?;
    Ok(Arrived { stream, peeked, cluster, endpoint, admission })
}

fn find_endpoint(
    choices: &[(Arc<ClusterHandle>, Endpoint)],
    name: Option<String>,
) -> Result<(Arc<ClusterHandle>, Endpoint), Ending> {
    let no_name = "the client sent no TLS server name, as when it dials an IP address; give it the bootstrap name";
    let name = name.ok_or_else(|| Ending::new(CloseReason::UnknownName, no_name))?;
    let named =
        choices.iter().find_map(|(cluster, _)| Some((cluster.clone(), endpoints::named(&cluster.config(), &name)?)));
    named.ok_or_else(|| {
        Ending::new(
            CloseReason::UnknownName,
            format_args!("the TLS server name {name:?} matches neither advertise nor advertise_bootstrap"),
        )
    })
}
