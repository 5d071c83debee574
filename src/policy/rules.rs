//! A cluster's client entries, and what they decide.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::client::{Client, Refusal};
use super::index::{Entries, Names, Networks, entries_where};
use crate::config::{Access, ClientEntry, Clients, EntryLogin};

/// The entry that lets a client in. `None` is `unlisted_clients`.
pub type Verdict<'a> = Result<Option<&'a Arc<ClientEntry>>, Refusal>;

pub struct Rules {
    clients: Clients,
    from: Networks,
    subject: Names,
    san: Names,
    mechanism: Names,
    user: Names,
    need_no_login: Entries,
    allowing: Entries,
    /// For each API that some entry denies, the entries that do.
    denying: BTreeMap<i16, Entries>,
}

impl Rules {
    pub fn new(clients: &Clients) -> Self {
        let entries = || clients.entries.iter();
        let selectors = || entries().map(|entry| &entry.selectors);
        let apis: BTreeSet<i16> = entries().flat_map(|entry| &entry.deny_apis).copied().collect();
        let denying = |api| (api, entries_where(entries().map(|entry| entry.deny_apis.contains(&api))));
        Self {
            from: Networks::new(selectors().map(|it| &it.from)),
            subject: Names::new(selectors().map(|it| &it.subject)),
            san: Names::new(selectors().map(|it| &it.san)),
            mechanism: Names::new(selectors().map(|it| &it.mechanism)),
            user: Names::new(selectors().map(|it| &it.user)),
            need_no_login: entries_where(selectors().map(|it| !it.need_login())),
            allowing: entries_where(entries().map(|entry| entry.access == Access::Allow)),
            denying: apis.into_iter().map(denying).collect(),
            clients: clients.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.clients.entries.is_empty()
    }

    pub fn select_by_certificate(&self) -> bool {
        !(self.subject.is_unused() && self.san.is_unused())
    }

    /// A client with no login is taken as one that sends none.
    pub fn decide(&self, client: &Client<'_>) -> Verdict<'_> {
        let mut entries = self.matching_connection(client);
        match client.login {
            None => entries &= &self.need_no_login,
            Some(login) => {
                self.mechanism.narrow(&mut entries, [&*login.mechanism]);
                if let Some(user) = &login.user {
                    self.user.narrow(&mut entries, [&**user]);
                }
            }
        }
        self.verdict_of(entries.minimum(), client)
    }

    /// Before the TLS handshake: fails if no certificate and no login could get this address in.
    pub fn check_address(&self, address: std::net::IpAddr) -> Result<(), Refusal> {
        let entries = self.from.matching(address);
        let is_final = |entry: &ClientEntry| !entry.selectors.need_login() && !entry.selectors.need_certificate();
        let mut matching = entries.ones().map(|entry| &self.clients.entries[entry]);
        match matching.find(|entry| entry.access == Access::Allow || is_final(entry)) {
            Some(entry) if entry.access == Access::Deny => Err(Refusal::Denied(entry.name.clone())),
            None if self.clients.unlisted == Access::Deny => Err(Refusal::Unlisted),
            _ => Ok(()),
        }
    }

    /// The entry for which to dial a broker. Fails if no login could get the client in.
    pub fn before_login(&self, client: &Client<'_>) -> Verdict<'_> {
        let (by_login, otherwise) = self.candidates(client);
        self.verdict_of(otherwise, client).or_else(|refusal| if by_login.is_clear() { Err(refusal) } else { Ok(None) })
    }

    /// The APIs that the client will be denied, whichever entry its login leads to.
    pub fn denied_before_login(&self, client: &Client<'_>) -> Vec<i16> {
        if self.denying.is_empty() {
            return Vec::new();
        }
        let (mut entries, otherwise) = self.candidates(client);
        match self.verdict_of(otherwise, client) {
            Ok(None) => return Vec::new(),
            Ok(Some(_)) => entries.extend(otherwise),
            Err(_) => {}
        }
        self.denying.iter().filter(|(_, denying)| entries.is_subset(denying)).map(|(api, _)| *api).collect()
    }

    /// The entries that may yet admit the client by its login, and the one that decides if none of them does.
    fn candidates(&self, client: &Client<'_>) -> (Entries, Option<usize>) {
        let mut entries = self.matching_connection(client);
        let otherwise = (&entries & &self.need_no_login).minimum();
        entries &= &self.allowing;
        entries.remove_range(otherwise.unwrap_or(entries.len())..);
        (entries, otherwise)
    }

    fn matching_connection(&self, client: &Client<'_>) -> Entries {
        let mut entries = self.from.matching(client.address);
        self.subject.narrow(&mut entries, client.certificate.map(|it| &*it.subject));
        self.san.narrow(&mut entries, client.certificate.iter().flat_map(|it| &it.sans).map(|name| &**name));
        entries
    }

    fn verdict_of(&self, entry: Option<usize>, client: &Client<'_>) -> Verdict<'_> {
        let Some(entry) = entry.map(|entry| &self.clients.entries[entry]) else {
            return if self.clients.unlisted == Access::Allow { Ok(None) } else { Err(Refusal::Unlisted) };
        };
        let has_user = client.login.is_some_and(|login| login.user.is_some());
        match (entry.access, &entry.upstream.login) {
            _ if !entry.selectors.user.is_empty() && !has_user => Err(Refusal::UnreadableUser(entry.name.clone())),
            (Access::Deny, _) => Err(Refusal::Denied(entry.name.clone())),
            (_, Some(EntryLogin::ActAs(part))) if client.certificate.and_then(|it| part.name_in(it)).is_none() => {
                Err(Refusal::NoPrincipal(entry.name.clone()))
            }
            (Access::Allow, _) => Ok(Some(entry)),
        }
    }
}
