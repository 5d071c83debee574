//! The indexed rules against a plain search of the entries in order.

use std::net::IpAddr;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::{Client, Refusal, Rules, SaslLogin};
use crate::certified::Certified;
use crate::config::{Access, ClientEntry, Clients, Pattern, Selectors};

const ADDRESSES: [&str; 4] = ["10.1.0.1", "10.1.1.1", "10.2.0.1", "fd00::1"];
const NETWORKS: [&str; 5] = ["10.1.0.1/32", "10.1.0.0/24", "10.0.0.0/8", "0.0.0.0/0", "fd00::/8"];
const NAMES: [&str; 4] = ["a", "ab", "éb", "c"];
const PATTERNS: [&str; 6] = ["a", "a*", "*b", "é*", "ab", "*"];

fn selectors() -> impl Strategy<Value = Selectors> {
    let some = |all: &[&'static str]| prop_oneof![2 => Just(vec![]), 1 => subsequence(all.to_vec(), 1..=2)];
    let names = || some(&PATTERNS).prop_map(|names| names.into_iter().map(Pattern::of_name).collect());
    (some(&NETWORKS), [names(), names(), names(), names()]).prop_map(|(from, [subject, san, mechanism, user])| {
        Selectors { from: from.iter().map(|it| it.parse().unwrap()).collect(), subject, san, mechanism, user }
    })
}

fn clients() -> impl Strategy<Value = Clients> {
    let access = || select(&[Access::Allow, Access::Deny]);
    let entries = prop::collection::vec((selectors(), access(), subsequence(vec![19, 20], 0..=2)), 0..6);
    (entries, access()).prop_map(|(entries, unlisted)| {
        let entry = |(at, (selectors, access, apis)): (usize, (_, _, Vec<i16>))| {
            let (name, deny_apis) = (at.to_string().into(), apis.into_iter().collect());
            Arc::new(ClientEntry { name, selectors, access, deny_apis, ..ClientEntry::default() })
        };
        Clients { entries: entries.into_iter().enumerate().map(entry).collect(), unlisted }
    })
}

fn certificates() -> Vec<Option<Certified>> {
    let of = |(subject, sans): (&str, &[&str])| {
        Some(Certified { subject: subject.into(), common_name: None, sans: sans.iter().map(|&it| it.into()).collect() })
    };
    [("a", &[][..]), ("éb", &["c", "ab"]), ("c", &["a"])].map(of).into_iter().chain([None]).collect()
}

fn logins() -> Vec<Option<SaslLogin>> {
    let users = || NAMES.map(|name| Some(name.into())).into_iter().chain([None]);
    let of = |mechanism: &'static str| users().map(move |user| Some(SaslLogin { mechanism: mechanism.into(), user }));
    NAMES.into_iter().flat_map(of).chain([None]).collect()
}

fn in_order<'a>(clients: &'a Clients, client: &Client<'_>) -> Result<Option<&'a Arc<ClientEntry>>, Refusal> {
    let is_unreadable = client.login.is_some_and(|login| login.user.is_none());
    match clients.entries.iter().find(|entry| client.mismatch(&entry.selectors).is_none()) {
        Some(entry) if is_unreadable && !entry.selectors.user.is_empty() => {
            Err(Refusal::UnreadableUser(entry.name.clone()))
        }
        Some(entry) if entry.access == Access::Deny => Err(Refusal::Denied(entry.name.clone())),
        None if clients.unlisted == Access::Deny => Err(Refusal::Unlisted),
        found => Ok(found),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_first_match_decides_and_nobody_is_refused_early_who_could_get_in(clients in clients(), address in select(&ADDRESSES)) {
        let (rules, address) = (Rules::new(&clients), address.parse::<IpAddr>().unwrap());
        for certificate in certificates() {
            let arrived = Client { address, certificate: certificate.as_ref(), login: None };
            let not_offered = rules.denied_before_login(&arrived);
            for login in logins() {
                let client = Client { login: login.as_ref(), ..arrived };
                let verdict = rules.decide(&client);
                prop_assert_eq!(&verdict, &in_order(&clients, &client), "{:?}", client);
                if let Ok(entry) = verdict {
                    prop_assert!(rules.check_address(address).is_ok() && rules.before_login(&arrived).is_ok());
                    prop_assert!(not_offered.iter().all(|api| entry.is_some_and(|entry| entry.deny_apis.contains(api))));
                }
            }
            let may_log_in = |entry: &Arc<ClientEntry>| entry.selectors.need_login() && entry.access == Access::Allow;
            if !clients.entries.iter().any(may_log_in) {
                prop_assert_eq!(rules.before_login(&arrived), rules.decide(&arrived));
            }
        }
    }
}
