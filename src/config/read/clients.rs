//! `[[cluster.client]]` and `unlisted_clients`.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use super::table::{Table, text_of};
use super::{sasl, tls};
use crate::config::input::Value;
use crate::config::keys::Key;
use crate::config::keys::cluster::{self, client as key};
use crate::config::values::{self, Parsed, bad, choice, selectors};
use crate::config::{
    Access, ClientAuth, ClientEntry, ClientTls, Clients, Cluster, EntryLogin, EntryUpstream, Pattern, Selectors,
};

/// Each entry is compared with each earlier one.
const MOST_ENTRIES: usize = 10_000;
const LIST_SOME: &str = "list what it is to match, or remove it";

/// Fills `cluster.clients`, and returns the table of each entry.
pub fn read<'a>(table: &Table<'a>, cluster: &mut Cluster) -> Vec<Table<'a>> {
    let mut tables = table.tables(key::TABLE);
    if let Some(extra) = tables.get(MOST_ENTRIES) {
        let fix = "give one entry a list of names, or a name with *";
        extra.fault(key::name, format!("a cluster may have {MOST_ENTRIES} client entries"), fix);
        tables.clear();
    }
    if !tables.is_empty() {
        table.require(
            cluster::unlisted_clients,
            "say what becomes of a client that no entry matches: \"deny\" or \"allow\"",
        );
    }
    let unlisted = table.get(cluster::unlisted_clients, choice(&[("allow", Access::Allow), ("deny", Access::Deny)]));
    let entries: Vec<_> = tables.iter().map(|table| Arc::new(entry(table, cluster))).collect();
    let mut names = BTreeSet::new();
    for (index, (entry, table)) in entries.iter().zip(&tables).enumerate() {
        if !entry.name.is_empty() && !names.insert(entry.name.to_lowercase()) {
            table.fault(key::name, "another entry has this name", "give each its own; logs and limits use the name");
        }
        // A selector that was refused is empty, and would seem to match everyone.
        let earlier = entries.iter().zip(&tables).take(index).filter(|(_, table)| table.is_valid());
        if let Some((problem, fix)) =
            earlier.filter(|_| table.is_valid()).find_map(|(earlier, _)| order_fault(earlier, entry))
        {
            table.fault(key::name, problem, fix);
        }
    }
    cluster.clients = Clients { entries, unlisted: unlisted.unwrap_or_default() };
    tables
}

fn entry(table: &Table, cluster: &Cluster) -> ClientEntry {
    table.require(key::name, "name the entry, such as name = \"billing\"; logs and metrics show it");
    let denies = table.get(key::deny, values::boolean).unwrap_or(false);
    let entry = ClientEntry {
        name: table.get(key::name, values::cluster_name).unwrap_or_default().into(),
        selectors: Selectors {
            from: table.filled(key::from, table.list(key::from, values::network), LIST_SOME),
            subject: patterns(table, key::subject, selectors::subject),
            san: patterns(table, key::san, selectors::san),
            mechanism: table.filled(key::mechanism, table.list(key::mechanism, selectors::mechanism), LIST_SOME),
            user: patterns(table, key::user, selectors::user),
        },
        access: if denies { Access::Deny } else { Access::Allow },
        sessions: table.get(key::sessions, values::sessions),
        new_sessions_per_second: table.get(key::new_sessions_per_second, values::sessions),
        deny_apis: table.list(key::deny_apis, values::api_key).into_iter().collect(),
        upstream: upstream(table, cluster),
    };
    check_selectors(table, &entry.selectors, cluster);
    // An entry is cut off by adding `deny`, so its other keys may stay. Its secrets need no longer be there.
    if denies { ClientEntry { upstream: EntryUpstream::default(), ..entry } } else { entry }
}

/// Names may hold commas, so only an array is a list.
fn patterns(table: &Table, key: &'static Key, parse: fn(&str) -> Parsed<Pattern>) -> Vec<Pattern> {
    let is_array = table.node(key).is_some_and(|node| matches!(node.value, Value::List(_)));
    let one = |text: &str| match text.contains(',') && !is_array && key != key::subject {
        true => Err(bad(
            "has a comma, so it could be one name or two",
            "write [\"a\", \"b\"] for two, or [\"a,b\"] for one",
        )),
        false => parse(text),
    };
    let trim = if key == key::subject { str::trim_start } else { str::trim };
    let read = |node| table.accept(key, node, text_of(node).map(trim).and_then(one));
    table.filled(key, table.each(key).iter().filter_map(read).collect(), LIST_SOME)
}

fn check_selectors(table: &Table, selectors: &Selectors, cluster: &Cluster) {
    let (of_certificate, of_login) = ([key::subject, key::san], [key::user, key::mechanism]);
    let of_upstream = [key::source, key::act_as, key::upstream::TABLE];
    match &cluster.tls {
        ClientTls::Passthrough => {
            let unknown = [&of_certificate[..], &of_login, &[key::deny_apis, key::act_as, key::upstream::TABLE]];
            return table.forbid(&unknown.concat(), "under passthrough, where only the address is known", tls::END_TLS);
        }
        ClientTls::Terminate(tls) if tls.client_auth != ClientAuth::Off => {}
        _ => table.forbid(&of_certificate, "while clients show no certificate", "set `client_ca` in [cluster.tls]"),
    }
    if cluster.upstream.lent_login().is_some() {
        let fix = "select by `from`, `subject` or `san`, or give single entries a login in place of `log_in_clients`";
        table.forbid(&of_login, "with `log_in_clients`, as clients then send no login", fix);
    }
    for key in of_upstream.into_iter().filter(|key| selectors.need_login() && table.node(key).is_some()) {
        let problem =
            format!("{} applies when a broker is dialled, but a login is known only after that", table.name(key));
        table.fault(key, problem, "select this entry's clients by `from`, `subject` or `san` alone");
    }
    if table.node(key::act_as).is_some() && !of_certificate.iter().any(|key| table.has(key)) {
        table.fault(key::act_as, "`act_as` needs a certificate", "say whose, with `subject` or `san`");
    }
}

fn upstream(table: &Table, cluster: &Cluster) -> EntryUpstream {
    let upstream = table.table_or_empty(key::upstream::TABLE);
    let certificate = upstream.table(key::upstream::tls::TABLE).map(|table| tls::of_entry(&table));
    let own = upstream.table(key::upstream::sasl::TABLE).map(|table| EntryLogin::Own(sasl::of_entry(&table)));
    let act_as = table.get(key::act_as, selectors::act_as).map(EntryLogin::ActAs);
    if own.is_some() && act_as.is_some() {
        table.fault(key::act_as, "this entry has both `act_as` and a login", "keep one of the two");
    }
    let login = own.or(act_as);
    if login.is_some() && cluster.upstream.sasl.is_none() && cluster.tls != ClientTls::Passthrough {
        let at = if table.has(key::act_as) { key::act_as } else { key::upstream::TABLE };
        table.fault(
            at,
            "kafgate needs a login of its own to log this entry's clients in",
            "add [cluster.upstream.sasl]",
        );
    }
    if certificate.is_some() && cluster.upstream.tls.is_none() && cluster.tls != ClientTls::Passthrough {
        upstream.fault(key::upstream::tls::TABLE, "TLS to brokers is off", "add [cluster.upstream.tls]");
    }
    if cluster.upstream.tunnel.is_some() {
        table.forbid(&[key::source], "with `proxy`, whose address the brokers see", "remove it");
    }
    EntryUpstream { source: table.get(key::source, source), certificate, login }
}

fn source(text: &str) -> Parsed<IpAddr> {
    let ip = text.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|ip| ip.to_canonical());
    ip.filter(|ip| !ip.is_unspecified() && !ip.is_multicast())
        .ok_or_else(|| bad("is not one IP address", "write an address of this machine, with no port"))
}

/// An entry that denies may hide any later one: that is how a client is cut off.
fn order_fault(earlier: &ClientEntry, later: &ClientEntry) -> Option<(String, String)> {
    let (first, second) = (&earlier.selectors, &later.selectors);
    let fix = || format!("the first entry that matches decides, so put this one before `{}`", earlier.name);
    if earlier.access == Access::Deny {
        return None;
    }
    if first.cover(second) {
        return Some((format!("this entry can never apply: `{}` matches all of its clients", earlier.name), fix()));
    }
    if later.access == Access::Deny && first.include_names_of(second) {
        return Some((format!("this entry denies clients that `{}` has already admitted", earlier.name), fix()));
    }
    // One entry is for a network's users and the other for certificates, whose holders send no login anywhere.
    let is_for_others = later.upstream.login.is_some()
        && (second.need_certificate() && second.from.is_empty())
        && (!first.need_certificate() && !first.from.is_empty());
    let is_undecided = first.need_login() && !later.upstream.is_clusters() && first.overlap_before_login(second);
    (is_undecided && !is_for_others).then(|| {
        let problem = format!(
            "this entry says how brokers are dialled, but `{}` may take the same clients once their login is known",
            earlier.name
        );
        (problem, format!("{}, or give the two different networks in `from`", fix()))
    })
}
