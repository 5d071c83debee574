//! Whether the certificates and secrets that a config points to will serve.

use std::path::Path;
use std::time::SystemTime;

use humantime::format_rfc3339_seconds;

use crate::addr::NodeId;
use crate::config::{Admin, BrokerPorts, ClientTls, Cluster, Credentials, EntryLogin, EntryUpstream, Mode, Secret};
use crate::entrance::advertised_hosts;
use crate::net::dial::{EntryCertificate, check_source};
use crate::net::tls::{ClientContext, ServerContext};
use crate::routing::Snapshot;

pub fn of_admin(admin: Option<&Admin>) -> Option<String> {
    unreadable("the admin token", admin?.token.as_ref()?)
}

pub fn towards_brokers(cluster: &Cluster) -> Vec<String> {
    let upstream = &cluster.upstream;
    let mut faults = Vec::new();
    if let Some(tls) = &upstream.tls {
        match (ClientContext::load(tls), &tls.identity) {
            (Ok(context), Some(identity)) => faults.extend(expired(&identity.cert, context.expires_at())),
            (Ok(_), None) => {}
            (Err(error), _) => faults.push(error.to_string()),
        }
    }
    let proxy_login = upstream.tunnel.as_ref().and_then(|tunnel| tunnel.credentials.as_ref());
    faults.extend(proxy_login.and_then(|(_, password)| unreadable("the proxy's password", password)));
    faults.extend(upstream.sasl.as_ref().and_then(|login| of_login(&login.credentials)));
    faults
}

pub fn of_entry(upstream: &EntryUpstream) -> Vec<String> {
    let mut faults = Vec::from_iter(upstream.source.and_then(|ip| check_source(ip).err()).map(|it| it.to_string()));
    faults.extend(upstream.certificate.as_ref().and_then(|identity| match EntryCertificate::load(identity) {
        Ok(certificate) => expired(&identity.cert, certificate.expires_at()),
        Err(error) => Some(error.to_string()),
    }));
    if let Some(EntryLogin::Own(credentials)) = &upstream.login {
        faults.extend(of_login(credentials));
    }
    faults
}

fn of_login(credentials: &Credentials) -> Option<String> {
    match credentials {
        Credentials::Plain { password, .. } | Credentials::Scram { password, .. } => {
            unreadable("the SASL password", password)
        }
        Credentials::DelegationToken { hmac, .. } => unreadable("the delegation token's HMAC", hmac),
        Credentials::Token { token, .. } => unreadable("the SASL token", token),
        Credentials::OauthClient { client_secret, .. } => unreadable("the OAuth client secret", client_secret),
        Credentials::AwsMskIam { .. } => None,
    }
}

/// `routes` has the brokers, if the cluster was asked.
pub fn towards_clients(cluster: &Cluster, routes: Option<&Snapshot>) -> Vec<String> {
    let ClientTls::Terminate(tls) = &cluster.tls else { return Vec::new() };
    let context = match ServerContext::load(tls) {
        Ok(context) => context,
        Err(error) => return vec![error.to_string()],
    };
    let file = tls.identity.cert.display();
    let mut faults = Vec::from_iter(expired(&tls.identity.cert, context.expires_at()));
    if let Some(start) = context.valid_from().filter(|start| *start > SystemTime::now()) {
        faults
            .push(format!("{file} is not valid before {}; check this machine's clock", format_rfc3339_seconds(start)));
    }
    let uncovered = uncovered_hosts(cluster, routes, &context);
    if !uncovered.is_empty() {
        faults.push(format!(
            "{file} does not cover {}, which clients will dial; it is for {}. Get a certificate with the missing \
             names among its subject alternative names, or change `advertise`",
            uncovered.join(", "),
            context.hosts().join(", ").escape_debug()
        ));
    }
    faults
}

fn uncovered_hosts(cluster: &Cluster, routes: Option<&Snapshot>, context: &ServerContext) -> Vec<String> {
    let mut hosts = advertised_hosts(cluster, routes);
    hosts.retain(|host| !context.covers(host));

    // Of brokers yet unseen, a certificate can cover all by a wildcard, or those whose names it lists.
    let template = &cluster.advertise;
    let covers_some = context.covers(&template.host_of(NodeId(1)))
        || context.hosts().iter().any(|host| template.node_of(&host.to_ascii_lowercase()).is_some());
    if !covers_some && cluster.mode == Mode::PerBroker && cluster.broker_ports != BrokerPorts::None {
        hosts.insert(template.0.clone());
    }
    hosts.into_iter().collect()
}

fn expired(file: &Path, expires_at: Option<SystemTime>) -> Option<String> {
    let end = expires_at.filter(|end| *end < SystemTime::now())?;
    Some(format!("{} expired at {}; renew it", file.display(), format_rfc3339_seconds(end.max(SystemTime::UNIX_EPOCH))))
}

fn unreadable(what: &str, secret: &Secret) -> Option<String> {
    secret.read_filled().err().map(|error| format!("{what} is missing: {error}"))
}
