//! `check --client`: which entry decides about a client, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::SystemTime;

use super::described::Described;
use crate::cli::report::{section, with_commas};
use crate::config::{ClientAuth, ClientEntry, ClientTls, Cluster, Credentials, EntryLogin, Selectors};
use crate::net::tls::ServerContext;
use crate::policy::{Client, Rules, Selector, allows};
use crate::wire::api::{self, DELEGATION_TOKENS};

/// Of the entries that do not match, those that come nearest are shown.
const MOST_SHOWN: usize = 10;

pub struct Answer {
    pub paragraphs: Vec<String>,
    /// The entry that admits the client, unless `unlisted_clients` does, or why it is refused.
    pub verdict: Result<Option<Arc<ClientEntry>>, String>,
}

/// Fails if the answer depends on something that is not known.
pub fn explain(cluster: &Cluster, described: &Described) -> Result<Answer, String> {
    if described.from.is_none() && !cluster.allow.is_empty() {
        return Err("the cluster has `allow`, so add from=ADDRESS".to_owned());
    }
    let address = described.from.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
    let client = Client { address, certificate: described.certificate.as_ref(), login: described.login.as_ref() };
    let refused = |why| Ok(Answer { paragraphs: Vec::new(), verdict: Err(why) });
    if !allows(cluster, address) {
        return refused(format!("{address} is not in `allow` ({})", with_commas(&cluster.allow)));
    }
    if let ClientTls::Terminate(tls) = &cluster.tls
        && !described.chain.is_empty()
        && tls.client_auth != ClientAuth::Off
    {
        let context = ServerContext::load(tls).map_err(|error| error.to_string())?;
        if let Err(distrust) = context.verify_client(&described.chain, SystemTime::now()) {
            return refused(distrust.to_string());
        }
    }
    let mut paragraphs = compare(cluster, &client, &unknown_in(cluster, described))?;
    let verdict = decide(cluster, &client);
    if let Ok(entry) = &verdict {
        let unlisted = ClientEntry::default();
        paragraphs.push(section("Its sessions:", terms(cluster, entry.as_deref().unwrap_or(&unlisted), &client)));
    }
    Ok(Answer { paragraphs, verdict })
}

/// The same two questions as a session asks.
fn decide(cluster: &Cluster, client: &Client) -> Result<Option<Arc<ClientEntry>>, String> {
    let rules = Rules::new(&cluster.clients);
    let entry = rules.decide(client).map_err(|refusal| refusal.to_string())?;
    let dialled_for = rules.before_login(&Client { login: None, ..*client }).map_err(|refusal| refusal.to_string())?;
    let is_logged_in = cluster_lends_login(cluster) || dialled_for.is_some_and(|it| it.upstream.login.is_some());
    if is_logged_in && client.login.is_some() {
        return Err("kafgate logs this client in to the brokers, so it must send no SASL login of its own".to_owned());
    }
    Ok(entry.cloned())
}

/// What the client has, but was not given.
fn unknown_in(cluster: &Cluster, described: &Described) -> Vec<Selector> {
    let needs_certificate =
        matches!(&cluster.tls, ClientTls::Terminate(tls) if matches!(tls.client_auth, ClientAuth::Required(_)));
    let certificate = described.certificate.as_ref();
    let is_unknown = [
        (Selector::From, described.from.is_none()),
        (
            Selector::Subject,
            certificate.map_or(needs_certificate, |it| it.subject.is_empty() && described.chain.is_empty()),
        ),
        (Selector::San, certificate.is_none() && needs_certificate),
        (Selector::Mechanism, described.login.as_ref().is_some_and(|login| login.mechanism.is_empty())),
    ];
    is_unknown.into_iter().filter_map(|(selector, is_unknown)| is_unknown.then_some(selector)).collect()
}

/// The entries up to the first that matches.
fn compare(cluster: &Cluster, client: &Client, unknown: &[Selector]) -> Result<Vec<String>, String> {
    let (mut misses, mut matched) = (Vec::new(), None);
    for entry in &cluster.clients.entries {
        let mut known = entry.selectors.clone();
        let open: Vec<_> = unknown.iter().filter(|selector| take(&mut known, **selector).is_some()).collect();
        let Some(selector) = client.mismatch(&known) else {
            if let Some(key) = open.first().map(|selector| <&str>::from(**selector)) {
                return Err(format!("it depends on `{key}` of the client entry `{}`, so add {key}=...", entry.name));
            }
            let selectors = [Selector::From, Selector::Subject, Selector::San, Selector::Mechanism, Selector::User]
                .into_iter()
                .filter_map(|selector| take(&mut known, selector));
            matched =
                Some(section(&format!("The entry `{}` matches:", entry.name), or_else(selectors, "every client")));
            break;
        };
        let wanted = take(&mut known, selector).unwrap_or_default();
        let is_near = client.mismatch(&known).is_none() && known != Selectors::default();
        misses.push((misses.len(), is_near, selector, format!("{}: it needs {wanted}", entry.name)));
    }
    misses.sort_by_key(|(_, is_near, ..)| Reverse(*is_near));
    let mut unshown = BTreeMap::<&str, usize>::new();
    misses.drain(misses.len().min(MOST_SHOWN)..).for_each(|miss| *unshown.entry(miss.2.into()).or_default() += 1);
    misses.sort_by_key(|(position, ..)| *position);
    let counts = unshown.iter().map(|(key, count)| format!("and {count} more that need another `{key}`"));
    let lines: Vec<_> = misses.into_iter().map(|miss| miss.3).chain(counts).collect();
    let heading = if matched.is_some() { "Earlier entries do not match:" } else { "No entry matches:" };
    Ok((!lines.is_empty()).then(|| section(heading, lines)).into_iter().chain(matched).collect())
}

/// Removes a selector, and returns it as text if it was set.
fn take(selectors: &mut Selectors, selector: Selector) -> Option<String> {
    fn joined(items: &mut Vec<impl ToString>) -> String {
        items.drain(..).map(|item| item.to_string()).collect::<Vec<_>>().join(" or ")
    }
    let values = match selector {
        Selector::From => joined(&mut selectors.from),
        Selector::Subject => joined(&mut selectors.subject),
        Selector::San => joined(&mut selectors.san),
        Selector::Mechanism => joined(&mut selectors.mechanism),
        Selector::User => joined(&mut selectors.user),
    };
    (!values.is_empty()).then(|| format!("{} {values}", <&str>::from(selector)))
}

fn terms(cluster: &Cluster, entry: &ClientEntry, client: &Client) -> [String; 4] {
    let limits = [
        (entry.sessions, "sessions of the entry"),
        (entry.new_sessions_per_second, "new ones a second"),
        (cluster.sessions, "sessions of the cluster"),
    ];
    let limits = limits.into_iter().filter_map(|(limit, what)| Some(format!("{} {what}", limit?)));
    let lent = lent_identity(cluster, entry, client);
    let mut denied = &entry.deny_apis | &cluster.deny_apis;
    denied.extend(DELEGATION_TOKENS.into_iter().filter(|_| lent.is_some()));
    let own = match client.login {
        _ if cluster.tls == ClientTls::Passthrough => "the client's own certificate or login".to_owned(),
        Some(login) => {
            format!("the client's own login{}", login.user.as_ref().map_or(String::new(), |it| format!(", {it}")))
        }
        None => "no login and no certificate".to_owned(),
    };
    let proxy = if cluster.upstream.tunnel.is_some() { "the proxy's address" } else { "kafgate's usual address" };
    [
        format!("limits:       {}", with_commas(or_else(limits, "none of the entry or the cluster"))),
        format!(
            "denied APIs:  {}",
            with_commas(or_else(denied.into_iter().map(|key| api::name(key).to_string()), "none"))
        ),
        format!("brokers see:  {}", lent.unwrap_or(own)),
        format!("coming from:  {}", entry.upstream.source.map_or(proxy.to_owned(), |ip| ip.to_string())),
    ]
}

/// Whom the brokers see, if that comes from kafgate's credentials or the entry's.
fn lent_identity(cluster: &Cluster, entry: &ClientEntry, client: &Client) -> Option<String> {
    let lent = cluster.upstream.sasl.as_ref().filter(|login| login.log_in_clients);
    let of_cluster = cluster.upstream.tls.as_ref().and_then(|tls| tls.identity.as_ref());
    match (&entry.upstream.login, lent) {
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
        Credentials::Plain { username, .. }
        | Credentials::ScramSha256 { username, .. }
        | Credentials::ScramSha512 { username, .. } => username,
        Credentials::OauthClient { client_id, .. } => client_id,
        Credentials::Token { .. } | Credentials::DelegationToken { .. } => "the user of its token",
        Credentials::AwsMskIam { .. } => "its AWS role",
    }
}

fn cluster_lends_login(cluster: &Cluster) -> bool {
    cluster.upstream.sasl.as_ref().is_some_and(|login| login.log_in_clients)
}

fn or_else(items: impl Iterator<Item = String>, if_empty: &str) -> Vec<String> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty()).unwrap_or_else(|| vec![if_empty.to_owned()])
}
