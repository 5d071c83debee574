//! Whether a session or a refusal passes a filter. It runs for every session at each refresh of the page.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::net::SocketAddr;

use super::connection_name::ConnectionName;
use super::filter::Filter;
use crate::admin::query::BadQuery;
use crate::admin::selection::{Selected, Who};
use crate::admin::text::spelt_out;
use crate::audit::LatestRefusal;
use crate::config::Cluster;
use crate::session::SessionStatus;
use crate::wire::api;

pub(super) struct Matcher<'a> {
    filter: &'a Filter,
    pub selected: Selected<'a>,
    client_id: Option<String>,
    connections: Vec<ConnectionName>,
    words: BTreeSet<String>,
    /// What is being searched, in lower case. One buffer serves all sessions.
    text: String,
}

impl<'a> Matcher<'a> {
    pub fn new(filter: &'a Filter, clusters: &[Cluster]) -> Result<Self, BadQuery> {
        const FIX: &str = "copy one from a broker's log, such as 10.1.0.7:9092-10.0.0.5:57818-0-12";
        let bad = |text| BadQuery(format!("\"{text}\" is not the name of a connection; {FIX}"));
        let named = filter.connection.as_deref().map(|text| ConnectionName::find_in(text).ok_or_else(|| bad(text)));
        let search = filter.search.as_deref().unwrap_or_default();
        // The other words of a line from a broker's log would rule its session out.
        let pasted = ConnectionName::find_in(search);
        let as_shown = |text| spelt_out(text).to_lowercase();
        Ok(Self {
            filter,
            selected: filter.selection.check(clusters)?,
            client_id: filter.client_id.as_deref().map(as_shown),
            connections: named.transpose()?.into_iter().chain(pasted).collect(),
            words: search.split_whitespace().filter(|_| pasted.is_none()).map(as_shown).collect(),
            text: String::new(),
        })
    }

    pub fn session(&mut self, session: &SessionStatus) -> bool {
        let (who, identity, source) = (Who::of(session), &session.identity, session.upstream_source);
        let connection = session.upstream_peer.zip(source).map(|(broker, source)| ConnectionName::of(broker, source));
        let passes = self.selected.matches(&who)
            && self.filter.wants_broker(session.broker)
            && self.filter.upstream_port.is_none_or(|port| source.is_some_and(|source| source.port() == port))
            && self.connections.iter().all(|wanted| connection == Some(*wanted))
            && self.has_client_id(session.client_id.as_deref());
        if !passes || self.words.is_empty() {
            return passes;
        }
        let api = session.oldest_request.map(|(key, _)| api::name(key));
        let mechanism = identity.login.as_ref().map(|login| &*login.mechanism);
        let names = [session.client_id.as_deref(), session.software.as_deref(), mechanism, api.as_deref()];
        let sans = identity.certificate.iter().flat_map(|certificate| &certificate.sans).map(|name| &**name);
        self.has_words(&who, source, names.into_iter().flatten().chain(sans))
    }

    pub fn refusal(&mut self, refusal: &LatestRefusal) -> bool {
        let LatestRefusal { cluster, client, client_id, user, subject, entry, .. } = refusal;
        let [cluster, client_id, user, subject, entry] =
            [cluster, client_id, user, subject, entry].map(Option::as_deref);
        let who = Who { cluster, client: *client, user, subject, entry };
        self.selected.matches(&who)
            && self.filter.wants_broker(refusal.broker)
            && self.filter.upstream_port.is_none()
            && self.connections.is_empty()
            && self.has_client_id(client_id)
            && self.has_words(&who, None, client_id.into_iter().chain([refusal.reason.label()]))
    }

    fn has_client_id(&mut self, id: Option<&str>) -> bool {
        let Some(part) = &self.client_id else { return true };
        self.text.clear();
        id.inspect(|id| push_name(&mut self.text, id)).is_some() && self.text.contains(part)
    }

    fn has_words<'b>(
        &mut self,
        who: &Who<'b>,
        source: Option<SocketAddr>,
        more: impl Iterator<Item = &'b str>,
    ) -> bool {
        self.text.clear();
        [who.client].into_iter().chain(source).for_each(|addr| _ = writeln!(self.text, "{addr}"));
        for name in [who.cluster, who.user, who.subject, who.entry].into_iter().flatten().chain(more) {
            push_name(&mut self.text, name);
        }
        self.words.iter().all(|word| self.text.contains(word))
    }
}

fn push_name(text: &mut String, name: &str) {
    let (start, name) = (text.len(), spelt_out(name));
    if name.is_ascii() {
        text.push_str(&name);
        text[start..].make_ascii_lowercase();
    } else {
        text.push_str(&name.to_lowercase());
    }
    text.push('\n');
}
