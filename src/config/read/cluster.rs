//! `[[cluster]]`.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::table::{Table, text_of};
use super::{clients, endpoints, exposure, pins, tls, upstream};
use crate::addr::{ListenAddr, RealAddr};
use crate::config::keys::cluster as key;
use crate::config::place::Place;
use crate::config::values::{self, YEAR, address, choice, duration};
use crate::config::{ClientTls, Cluster, Mode, VipLanding};

const LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), address::KAFKA_PORT);

/// A cluster with the places of its settings, for the checks that compare it with others.
pub struct Draft<'a> {
    pub cluster: Cluster,
    pub table: Table<'a>,
    /// In the order of `cluster.pins`.
    pub pin_tables: Vec<Table<'a>>,
    pub seeds: Vec<(RealAddr, &'a Place)>,
    /// `false` if a default stands in for a bad address, so that a clash with it would be no real one.
    pub is_placed: bool,
}

pub fn read(table: Table<'_>) -> Draft<'_> {
    let name = table.get(key::name, values::cluster_name).unwrap_or_else(|| "default".to_owned());
    let listen = table.get(key::listen, address::listen).unwrap_or_default().or(LISTEN);
    let mut cluster = Cluster::new(&name, Vec::new(), ListenAddr(listen));
    let upstream_table = table.table_or_empty(key::upstream::TABLE);

    cluster.cluster_id = table.get(key::cluster_id, values::text);
    cluster.mode = mode(&table);
    cluster.tls = table.table(key::tls::TABLE).map_or(ClientTls::Off, |tls| tls::towards_clients(&tls));
    cluster.leaderless = leaderless(&table, &cluster);
    cluster.upstream = upstream::read(&table, &upstream_table);
    read_times(&table, &mut cluster);
    read_access(&table, &mut cluster);
    let entry_tables = clients::read(&table, &mut cluster);
    let is_placed = endpoints::read(&table, &mut cluster);
    let pin_tables = pins::read(&table, &mut cluster, is_placed);
    let seeds = read_seeds(&table, &upstream_table, &mut cluster);
    if cluster.tls == ClientTls::Passthrough {
        check_passthrough(&table, &upstream_table, &cluster);
    } else {
        exposure::check(&table, &upstream_table, &entry_tables, &cluster);
    }
    Draft { cluster, table, pin_tables, seeds, is_placed }
}

pub fn check_names(tables: &[Table]) {
    let mut seen = BTreeSet::new();
    for table in tables.iter().filter(|_| tables.len() > 1) {
        table.require(key::name, "with several clusters each needs a name, such as name = \"orders\"");
        let name = table.node(key::name).and_then(|node| text_of(node).ok());
        if name.is_some_and(|name| !seen.insert(name.trim().to_lowercase())) {
            table.fault(
                key::name,
                "another cluster has this name",
                "give each cluster its own; logs, metrics and reloads use the name",
            );
        }
    }
}

fn mode(table: &Table) -> Mode {
    let landings = [("round-robin", VipLanding::RoundRobin), ("floating", VipLanding::Floating)];
    let landing = table.get(key::vip_landing, choice(&landings)).unwrap_or(VipLanding::RoundRobin);
    let modes = [("per-broker", Mode::PerBroker), ("shared-vip", Mode::SharedVip(landing))];
    let mode = table.get(key::mode, choice(&modes)).unwrap_or(Mode::PerBroker);
    if mode == Mode::PerBroker && !table.is_invalid(key::mode) {
        let fix = format!("remove it, or set {} to shared-vip", table.name(key::mode));
        table.forbid(&[key::vip_landing], "when each broker has its own endpoint", &fix);
    }
    mode
}

fn leaderless(table: &Table, cluster: &Cluster) -> bool {
    let is_on = table.get(key::leaderless, values::boolean).unwrap_or(false);
    // Passthrough has its own reason to refuse it.
    if is_on && cluster.mode != Mode::PerBroker && cluster.tls != ClientTls::Passthrough {
        let fix = format!("remove it, or set {} to per-broker", table.name(key::mode));
        table.forbid(&[key::leaderless], "under shared-vip, where no broker has its own endpoint", &fix);
    }
    is_on
}

fn read_times(table: &Table, cluster: &mut Cluster) {
    let any_time = duration(Duration::ZERO..=YEAR);
    let idle =
        table.get(key::idle_timeout, |text| if values::is_off(text) { Ok(Duration::ZERO) } else { any_time(text) });
    if let Some(idle) = idle {
        cluster.idle_timeout = (!idle.is_zero()).then_some(idle);
    }
    // Keepalive is set in whole seconds, and Linux takes at most nine hours.
    let keepalive_time = duration(Duration::from_secs(1)..=Duration::from_secs(8 * 3600));
    let poll_time = duration(Duration::from_millis(10)..=YEAR);
    cluster.dead_peer_timeout = table.get(key::dead_peer_timeout, keepalive_time).unwrap_or(cluster.dead_peer_timeout);
    cluster.close_timeout = table.get(key::close_timeout, values::timeout).unwrap_or(cluster.close_timeout);
    cluster.discovery_interval = table.get(key::discovery_interval, poll_time).unwrap_or(cluster.discovery_interval);
    cluster.port_reuse_after = table.get(key::port_reuse_after, any_time).unwrap_or(cluster.port_reuse_after);
}

fn read_access(table: &Table, cluster: &mut Cluster) {
    let fix = "list the networks that may connect, or remove it to let everybody in";
    cluster.allow = table.filled(key::allow, table.list(key::allow, values::network), fix);
    cluster.proxy_protocol_from = table.list(key::proxy_protocol_from, values::network);
    cluster.deny_apis = table.list(key::deny_apis, values::api_key).into_iter().collect();
    cluster.sessions = table.get(key::sessions, values::sessions);
    if let Some(claim) = table.get(key::oauth_user_claim, values::text) {
        cluster.oauth_user_claim = claim;
    }
}

fn read_seeds<'a>(table: &Table<'a>, upstream: &Table, cluster: &mut Cluster) -> Vec<(RealAddr, &'a Place)> {
    let is_passthrough = cluster.tls == ClientTls::Passthrough;
    let speaks_tls = is_passthrough || cluster.upstream.tls.is_some();
    let typed = table.placed_list(key::bootstrap, |text| Ok((address::broker(text)?, address::claims_tls(text))));

    let contradiction = typed.iter().find(|((_, claim), _)| *claim == Some(!speaks_tls));
    if let Some((_, place)) = contradiction
        .filter(|_| !upstream.is_invalid(key::upstream::tls::TABLE) && !table.is_invalid(key::upstream::TABLE))
    {
        let turn_on = if table.findings.has_file() { "a [cluster.upstream.tls] table" } else { "`--upstream-tls`" };
        let (problem, fix) = match speaks_tls {
            true => (
                "this seed says plaintext, but brokers are reached over TLS",
                "name the brokers' TLS listener, or remove the prefix".to_owned(),
            ),
            false => ("this seed says TLS, but TLS to brokers is off", format!("add {turn_on}")),
        };
        table.findings.add_rule(place, problem, fix);
    }

    let mut seen = BTreeSet::new();
    let seeds: Vec<(RealAddr, &Place)> = typed
        .into_iter()
        .map(|((seed, _), place)| (seed, place))
        .filter(|(seed, _)| seen.insert(seed.clone()))
        .collect();
    cluster.bootstrap = seeds.iter().map(|(seed, _)| seed.clone()).collect();
    if seeds.is_empty() && is_passthrough {
        cluster.bootstrap = cluster.pins.iter().filter_map(|pin| pin.upstream.clone()).collect();
    } else if seeds.is_empty() && !table.is_invalid(key::bootstrap) {
        let fix = match table.findings.has_file() {
            true => "name one or more: bootstrap = [\"k1:9092\", \"k2:9092\"]",
            false => "name one or more with `--bootstrap k1:9092,k2:9092`, or give a file with `--config kafgate.toml`",
        };
        table.fault(key::bootstrap, "no broker is named to learn the cluster from", fix);
    }
    seeds
}

fn check_passthrough(table: &Table, upstream: &Table, cluster: &Cluster) {
    let reason = "under passthrough, where kafgate cannot read or write Kafka's protocol";
    let fix = tls::END_TLS;
    table.forbid(
        &[
            key::cluster_id,
            key::discovery_interval,
            key::port_reuse_after,
            key::plaintext_clients,
            key::leaderless,
            key::oauth_user_claim,
        ],
        reason,
        fix,
    );
    upstream.forbid(&[key::upstream::tls::TABLE, key::upstream::sasl::TABLE], reason, fix);
    if !cluster.deny_apis.is_empty() {
        table.forbid(&[key::deny_apis], reason, fix);
    }
    if cluster.mode != Mode::PerBroker {
        table.forbid(&[key::mode], reason, fix);
    }
    if cluster.pins.is_empty() && !table.has(key::broker::TABLE) {
        let fix = "add a [[cluster.broker]] with `id` and `upstream` for each broker";
        table.fault(key::tls::TABLE, "passthrough cannot discover brokers, and none is listed", fix);
    }
}
