//! Clients by who they are. `status` shows the sessions that `disconnect` would end, but for logins under way.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::query::{BadQuery, Query};
use super::text::{shown, spelt_out};
use crate::addr::HostPort;
use crate::config::Cluster;
use crate::config::selectors::subject_as_kafka_spells_it;
use crate::session::SessionStatus;

#[derive(Debug, Serialize, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Selection {
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Only this SASL user, or this principal of act_as
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Only certificates with this whole subject, such as CN=billing,O=Example
    #[arg(long, value_name = "SUBJECT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Only the clients of this [[cluster.client]] entry
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// Only this client address
    #[arg(long, value_name = "IP[:PORT]")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
}

/// A selection that has been checked against the config.
pub(super) struct Selected<'a> {
    selection: &'a Selection,
    pub client: Option<(IpAddr, Option<u16>)>,
    pub user: Option<Spellings>,
    pub subject: Option<Spellings>,
    pub entry: Option<&'a str>,
}

/// A name as it was typed, and as it was probably meant.
pub(super) struct Spellings([String; 2]);

/// What a selection looks at.
pub(super) struct Who<'a> {
    pub cluster: Option<&'a str>,
    pub client: SocketAddr,
    pub user: Option<&'a str>,
    pub subject: Option<&'a str>,
    pub entry: Option<&'a str>,
}

impl Selection {
    pub(super) fn take(query: &mut Query) -> Result<Self, BadQuery> {
        Ok(Self {
            cluster: query.text("cluster")?,
            user: query.text("user")?,
            subject: query.text("subject")?,
            entry: query.text("entry")?,
            client: query.text("client")?,
        })
    }

    /// Whether it asks for less than a whole cluster.
    pub fn names_clients(&self) -> bool {
        [&self.user, &self.subject, &self.entry, &self.client].iter().any(|given| given.is_some())
    }

    pub fn wants_cluster(&self, name: Option<&str>) -> bool {
        self.cluster.as_ref().is_none_or(|wanted| name.is_some_and(|name| name.eq_ignore_ascii_case(wanted.trim())))
    }

    /// A typo in a name must not look like a client without sessions.
    pub(super) fn check(&self, clusters: &[Cluster]) -> Result<Selected<'_>, BadQuery> {
        let chosen = Vec::from_iter(clusters.iter().filter(|cluster| self.wants_cluster(Some(&cluster.name))));
        if let (Some(asked), []) = (&self.cluster, &*chosen) {
            let known = Vec::from_iter(clusters.iter().map(|cluster| &*cluster.name)).join(", ");
            return Err(BadQuery(format!("no cluster is named \"{asked}\"; the clusters are {known}")));
        }
        let entry = self.entry.as_deref().map(str::trim);
        let mut entries = chosen.iter().flat_map(|cluster| &cluster.clients.entries);
        if let Some(asked) = entry.filter(|asked| !entries.any(|entry| *entry.name == **asked)) {
            return Err(BadQuery(format!(
                "no client entry is named \"{asked}\"; give the name of a [[cluster.client]]"
            )));
        }
        Ok(Selected {
            selection: self,
            client: self.client.as_deref().map(client).transpose()?,
            user: self.user.as_deref().map(user).transpose()?,
            subject: self.subject.as_deref().map(subject).transpose()?,
            entry,
        })
    }
}

fn client(typed: &str) -> Result<(IpAddr, Option<u16>), BadQuery> {
    const FIX: &str = "write one such as 10.20.0.7, or 10.20.0.7:51234 for one session";
    let typed = typed.trim();
    let with_port = typed.parse::<SocketAddr>().ok().map(|addr| (addr.ip(), Some(addr.port())));
    let parsed = with_port.or_else(|| Some((HostPort::new(typed, 0).ip()?, None)));
    let (ip, port) = parsed.ok_or_else(|| BadQuery(format!("the client \"{typed}\" is not an IP address; {FIX}")))?;
    Ok((ip.to_canonical(), port))
}

/// Brokers log a user as `User:NAME`.
fn user(typed: &str) -> Result<Spellings, BadQuery> {
    match typed.trim().strip_prefix("User:").unwrap_or(typed.trim()) {
        "" => Err(BadQuery("the user is empty; give the name that the client logs in with".to_owned())),
        meant => Ok(Spellings([typed, meant].map(shown))),
    }
}

fn subject(typed: &str) -> Result<Spellings, BadQuery> {
    let meant = match subject_as_kafka_spells_it(typed.trim()) {
        Ok(meant) => meant,
        // As it is shown, with a character spelt out.
        Err(_) if typed.contains('\\') => typed.to_owned(),
        Err(bad) => return Err(BadQuery(format!("the subject \"{typed}\" {bad}"))),
    };
    Ok(Spellings([typed, &meant].map(shown)))
}

impl Selected<'_> {
    pub fn matches(&self, who: &Who<'_>) -> bool {
        let is = |wanted: &Option<Spellings>, name: Option<&str>| {
            wanted.as_ref().is_none_or(|wanted| name.is_some_and(|name| wanted.include(name)))
        };
        let is_client = |(ip, port): (IpAddr, Option<u16>)| {
            who.client.ip() == ip && port.is_none_or(|port| who.client.port() == port)
        };
        self.selection.wants_cluster(who.cluster)
            && self.client.is_none_or(is_client)
            && self.entry.is_none_or(|entry| who.entry == Some(entry))
            && is(&self.user, who.user)
            && is(&self.subject, who.subject)
    }
}

impl Spellings {
    pub fn include(&self, name: &str) -> bool {
        let name = spelt_out(name);
        self.0.iter().any(|spelling| *spelling == name)
    }
}

impl<'a> Who<'a> {
    pub fn of(session: &'a SessionStatus) -> Self {
        let identity = &session.identity;
        Self {
            cluster: session.cluster.as_deref(),
            client: session.client,
            user: identity.user().or(identity.acts_as()),
            subject: identity.subject(),
            entry: identity.entry_name(),
        }
    }
}
