//! What applies to an admitted client: its limits, its denied APIs and whom the brokers see.

use crate::cli::report::with_commas;
use crate::config::{ClientEntry, ClientTls, Cluster, Credentials, EntryLogin};
use crate::policy::Client;
use crate::wire::api::{self, DELEGATION_TOKENS};

pub fn terms(cluster: &Cluster, entry: &ClientEntry, client: &Client) -> [String; 4] {
    let limits = [
        (entry.sessions, "sessions of the entry"),
        (entry.new_sessions_per_second, "new ones a second"),
        (cluster.sessions, "sessions of the cluster"),
    ];
    let limits = limits.into_iter().filter_map(|(limit, what)| Some(format!("{} {what}", limit?)));
    let lent = lent_identity(cluster, entry, client);
    let mut denied = &entry.deny_apis | &cluster.deny_apis;
    denied.extend(DELEGATION_TOKENS.filter(|_| lent.is_some()));
    let own = match client.login {
        _ if cluster.tls == ClientTls::Passthrough => "the client's own certificate or login".to_owned(),
        Some(login) => {
            format!("the client's own login{}", login.user.as_ref().map_or(String::new(), |it| format!(", {it}")))
        }
        None => "no login and no certificate".to_owned(),
    };
    let proxy = if cluster.upstream.tunnel.is_some() { "the proxy's address" } else { "kafgate's usual address" };
    [
        format!("limits:       {}", listed_or(limits, "none of the entry or the cluster")),
        format!("denied APIs:  {}", listed_or(denied.into_iter().map(api::name), "none")),
        format!("brokers see:  {}", lent.unwrap_or(own)),
        format!("coming from:  {}", entry.upstream.source.map_or(proxy.to_owned(), |ip| ip.to_string())),
    ]
}

/// Whom the brokers see, if that comes from kafgate's credentials or the entry's.
fn lent_identity(cluster: &Cluster, entry: &ClientEntry, client: &Client) -> Option<String> {
    let of_cluster = cluster.upstream.tls.as_ref().and_then(|tls| tls.identity.as_ref());
    match (&entry.upstream.login, cluster.upstream.lent_login()) {
        (Some(EntryLogin::ActAs(part)), _) => {
            Some(format!("User:{}, by a delegation token", part.name_in(client.certificate?)?))
        }
        (Some(EntryLogin::Own(credentials)), _) => Some(format!("the entry's login, {}", user_of(credentials))),
        (None, Some(login)) => Some(format!("kafgate's own login, {}", user_of(&login.credentials))),
        (None, None) => {
            let identity = entry.upstream.certificate.as_ref().or(of_cluster).filter(|_| client.login.is_none())?;
            Some(format!("the certificate in {}", identity.cert.display()))
        }
    }
}

fn user_of(credentials: &Credentials) -> &str {
    match credentials {
        Credentials::Plain { username, .. } | Credentials::Scram { username, .. } => username,
        Credentials::OauthClient { client_id, .. } => client_id,
        Credentials::Token { .. } | Credentials::DelegationToken { .. } => "the user of its token",
        Credentials::AwsMskIam { .. } => "its AWS role",
    }
}

fn listed_or(items: impl Iterator<Item = String>, if_empty: &str) -> String {
    let listed = with_commas(items);
    if listed.is_empty() { if_empty.to_owned() } else { listed }
}
