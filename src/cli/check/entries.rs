//! `check --connect` for client entries: their sources, certificates and logins, and whether tokens work.

use std::error::Error;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::described::certificate_with;
use crate::client::Connection;
use crate::client::tokens::TokenError;
use crate::cluster::Settings;
use crate::config::{ClientEntry, ClientTls, Clients, Cluster, EntryLogin, EntryUpstream};
use crate::routing::{Snapshot, Target};

const AT_ONCE: usize = 16;

/// With only these entries. A file that is reported elsewhere must not keep brokers from being asked.
pub fn towards_brokers(cluster: &Cluster, entries: impl Into<Vec<Arc<ClientEntry>>>) -> Cluster {
    let tls = if cluster.tls == ClientTls::Passthrough { ClientTls::Passthrough } else { ClientTls::Off };
    Cluster { tls, clients: Clients { entries: entries.into(), ..Clients::default() }, ..cluster.clone() }
}

/// What works, and what does not. No token is created.
pub async fn try_all(settings: &Settings, routes: &Snapshot) -> (Vec<String>, Vec<String>) {
    let entries = || settings.config.clients.entries.iter().map(|entry| &**entry);
    let live = routes.brokers.values().filter(|broker| broker.address.live && broker.unroutable().is_none());
    let brokers: Vec<_> = live.map(|broker| &broker.address.target).collect();
    let dialled: Vec<_> = entries().filter(|entry| dials_otherwise(&entry.upstream) && !brokers.is_empty()).collect();
    let try_one = async |entry: &&ClientEntry| {
        try_entry(settings, &entry.upstream, &brokers).await.err().map(|error| of_entry(entry, &error))
    };
    let outcomes: Vec<_> = stream::iter(&dialled).map(try_one).buffered(AT_ONCE).collect().await;
    let mut faults: Vec<_> = outcomes.into_iter().flatten().collect();
    let mut lines = Vec::new();
    if !dialled.is_empty() {
        let (good, all) = (dialled.len() - faults.len(), dialled.len());
        lines.push(format!("The brokers accept {good} of {all} with a source, certificate or login of their own."));
    }
    if entries().any(|entry| matches!(entry.upstream.login, Some(EntryLogin::ActAs(_)))) {
        let owners = entries().flat_map(|entry| owners_of(entry).into_iter().map(move |owner| (entry, owner)));
        match try_tokens(settings, routes, owners).await {
            Ok((line, refusals)) => {
                lines.push(line);
                lines.push(
                    "To try the ACL for a subject that no entry spells out, add --client subject=SUBJECT.".to_owned(),
                );
                faults.extend(refusals);
            }
            Err(error) => faults.push(format!("`act_as` can get no token: {error}")),
        }
    }
    (lines, faults)
}

/// Returns a line on how tokens are created, and a fault for each of `owners` that would get none.
pub async fn try_tokens<'a>(
    settings: &Settings,
    routes: &Snapshot,
    owners: impl IntoIterator<Item = (&'a ClientEntry, String)>,
) -> Result<(String, Vec<String>), TokenError> {
    let tokens = settings.tokens.as_ref().ok_or(TokenError::WrongListener)?;
    let (mut connection, issuer) = tokens.connect(routes).await?;
    let mut refusals = Vec::new();
    for (entry, owner) in owners {
        match issuer.may_create(&mut connection, &owner).await {
            Err(error) if error.is_one_brokers() => return Err(error),
            outcome => refusals.extend(outcome.err().map(|error| of_entry(entry, &error))),
        }
    }
    let (requester, mechanism) = issuer.describe();
    Ok((format!("Tokens work: {requester} creates them, and sessions log in with {mechanism}."), refusals))
}

/// A firewall may treat each broker differently. A login is tried once, as a wrong one can lock an account.
async fn try_entry(settings: &Settings, upstream: &EntryUpstream, brokers: &[&Target]) -> Result<(), Box<dyn Error>> {
    let caller = settings.entries.caller(upstream).ok_or("its certificate is not loaded")?;
    let mut login = match &upstream.login {
        Some(EntryLogin::Own(credentials)) => settings.entries.login(credentials),
        _ => None,
    };
    for target in brokers.iter().take(if caller.is_clusters() { 1 } else { usize::MAX }) {
        let stream = settings.dial(caller, target).await?;
        if settings.config.tls == ClientTls::Passthrough {
            continue;
        }
        let asking = async {
            let mut connection = Connection::adopt(stream).await?;
            match login.take() {
                Some(login) => connection.start(target.real(), Some(login)).await,
                None => Ok(()),
            }
        };
        asking.await.map_err(|error| format!("at {}: {error}", target.real()))?;
    }
    Ok(())
}

fn dials_otherwise(upstream: &EntryUpstream) -> bool {
    upstream.source.is_some() || upstream.certificate.is_some() || matches!(upstream.login, Some(EntryLogin::Own(_)))
}

/// The principals that the config spells out.
fn owners_of(entry: &ClientEntry) -> Vec<String> {
    let Some(EntryLogin::ActAs(part)) = entry.upstream.login else { return Vec::new() };
    let certificates = entry.selectors.subject.iter().map(|pattern| certificate_with(&pattern.to_string()));
    certificates.filter_map(|it| part.name_in(&it).filter(|name| !name.contains('*')).map(str::to_owned)).collect()
}

pub fn of_entry(entry: &ClientEntry, fault: &dyn std::fmt::Display) -> String {
    format!("client entry `{}`: {fault}", entry.name)
}
