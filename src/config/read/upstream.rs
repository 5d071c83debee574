//! `[cluster.upstream]`, and the cluster's `dial` rules.

use super::table::Table;
use super::{sasl, tls};
use crate::config::keys::cluster::upstream as key;
use crate::config::keys::{self, Key};
use crate::config::values::{self, dial};
use crate::config::{DialRule, Tunnel, Upstream};

const PASSWORD: [&Key; 2] = [key::proxy_password_file, key::proxy_password_env];

pub fn read(cluster: &Table, table: &Table) -> Upstream {
    Upstream {
        dial: dial_rules(cluster),
        connect_timeout: table
            .get(key::connect_timeout, values::timeout)
            .unwrap_or(Upstream::default().connect_timeout),
        tunnel: tunnel(table),
        tls: tls::towards_brokers(table),
        sasl: table.table(key::sasl::TABLE).map(|sasl| sasl::read(&sasl)),
    }
}

fn dial_rules(cluster: &Table) -> Vec<DialRule> {
    let rules = cluster.placed_list(keys::cluster::dial, dial::rule);
    for (index, (rule, place)) in rules.iter().enumerate() {
        if rules[..index].iter().any(|(earlier, _)| earlier != rule && earlier.covers(rule)) {
            let problem =
                format!("the rule for {} can never apply: an earlier one matches all that it does", rule.from_host);
            cluster.findings.add_rule(
                place,
                problem,
                "the first rule that matches applies, so put the narrower one first",
            );
        }
    }
    rules.into_iter().map(|(rule, _)| rule).collect()
}

fn tunnel(table: &Table) -> Option<Tunnel> {
    if !table.has(key::proxy) {
        let fix = format!("set {}, or remove this", table.name(key::proxy));
        table.forbid(&[key::proxy_username, PASSWORD[0], PASSWORD[1]], "without a proxy", &fix);
        return None;
    }
    let proxy = table.get(key::proxy, dial::proxy);
    let mut credentials = None;
    if table.has(key::proxy_username) || PASSWORD.iter().any(|key| table.has(key)) {
        table.require(key::proxy_username, "name the user whose password this is");
        credentials = table.get(key::proxy_username, values::text).zip(table.required_secret(PASSWORD));
    }
    proxy.map(|(kind, addr)| Tunnel { kind, addr, credentials })
}
