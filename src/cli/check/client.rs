//! `check --client`: whether one client gets in.

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::SystemTime;

use super::described::Described;
use super::entries::{towards_brokers, try_tokens};
use super::matching::{compare, unknown_in};
use super::terms::terms;
use crate::cli::report::{self, section, with_commas};
use crate::cluster::{Settings, survey};
use crate::config::{ClientAuth, ClientEntry, ClientTls, Cluster, Config, EntryLogin};
use crate::net::tls::ServerContext;
use crate::policy::{Client, Rules, allows};
use crate::shell::printable;

struct Answer {
    paragraphs: Vec<String>,
    /// The entry that admits the client, unless `unlisted_clients` does, or why it is refused.
    verdict: Result<Option<Arc<ClientEntry>>, String>,
}

pub async fn judge(config: &Config, client: &Described, connect: bool) -> Result<ExitCode, Box<dyn Error>> {
    let cluster = match (&client.cluster, &config.clusters[..]) {
        (None, [only]) => Some(only),
        (name, all) => all.iter().find(|cluster| Some(&cluster.name) == name.as_ref()),
    };
    let names = || with_commas(config.clusters.iter().map(|cluster| &cluster.name));
    let cluster = cluster.ok_or_else(|| format!("give cluster=NAME, with one of these: {}", names()))?;
    if let Some(certificate) = client.certificate.as_ref().filter(|_| !client.chain.is_empty()) {
        let sans = certificate.sans.iter().map(|san| format!("san {}", printable(san)));
        let subject = format!("subject {}", printable(&certificate.subject));
        report::print(&[section("The certificate has:", [subject].into_iter().chain(sans))]);
    }
    let Answer { mut paragraphs, mut verdict } = explain(cluster, client)?;
    if let (true, Ok(Some(entry)), Some(certificate)) = (connect, &verdict, &client.certificate)
        && let Some(EntryLogin::ActAs(part)) = entry.upstream.login
    {
        let own = towards_brokers(cluster, []);
        let (settings, routes) = (Settings::load(own.clone())?, survey(own).await?);
        let owner = part.name_in(certificate).map(|name| (&**entry, name.to_owned()));
        match try_tokens(&settings, &routes, owner).await {
            Ok((line, refusals)) if refusals.is_empty() => paragraphs.push(line),
            Ok((_, refusals)) => verdict = Err(refusals.concat()),
            Err(error) => verdict = Err(format!("no token can be created: {error}")),
        }
    }
    paragraphs.push(match &verdict {
        Ok(Some(entry)) => format!("Admitted by the client entry `{}`.", entry.name),
        Ok(None) if cluster.clients.entries.is_empty() => "Admitted: the cluster has no client entries.".to_owned(),
        Ok(None) => "Admitted: unlisted_clients is \"allow\".".to_owned(),
        Err(why) => format!("Refused: {why}."),
    });
    report::print(&paragraphs);
    Ok(if verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Fails if the answer depends on something that is not known.
fn explain(cluster: &Cluster, described: &Described) -> Result<Answer, String> {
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

/// As for a session, the entries are matched before the login and with it.
fn decide(cluster: &Cluster, client: &Client) -> Result<Option<Arc<ClientEntry>>, String> {
    let rules = Rules::new(&cluster.clients);
    let entry = rules.decide(client).map_err(|refusal| refusal.to_string())?;
    let dialled_for = rules.before_login(&Client { login: None, ..*client }).map_err(|refusal| refusal.to_string())?;
    let is_logged_in =
        cluster.upstream.lent_login().is_some() || dialled_for.is_some_and(|it| it.upstream.login.is_some());
    if is_logged_in && client.login.is_some() {
        return Err("kafgate logs this client in to the brokers, so it must send no SASL login of its own".to_owned());
    }
    Ok(entry.cloned())
}
