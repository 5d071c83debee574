//! Whether a certificate is for the host that was dialled.
//!
//! Both clients match an address only against addresses, and read the CN only if there is no DNS name.

use std::net::IpAddr;

use rustls::pki_types::DnsName;

use crate::config::Rules;

#[derive(Clone, Debug, Default)]
pub(super) struct Hosts {
    pub dns_names: Vec<String>,
    pub addresses: Vec<IpAddr>,
    /// Empty if there is a DNS name.
    pub common_names: Vec<String>,
}

impl Hosts {
    pub fn cover(&self, host: &str, rules: Rules) -> bool {
        let host = host.trim_end_matches('.');
        if let Ok(address) = host.parse() {
            return self.addresses.contains(&address);
        }
        // Java refuses to check a name with an underscore.
        let is_name = DnsName::try_from(host).is_ok() && !(rules == Rules::Java && host.contains('_'));
        is_name && self.dns_names.iter().chain(self.counted(rules)).any(|pattern| matches(pattern, host, rules))
    }

    /// The CNs that a CA's name constraints must permit: those that look like a DNS name or stand for `dialled`.
    pub fn constrained(&self, dialled: Option<&str>, rules: Rules) -> Vec<&str> {
        let is_host = |name: &&String| {
            dialled.is_some_and(|host| matches(name, host.trim_end_matches('.'), rules))
                || name.contains('.') && DnsName::try_from(name.replace('*', "x")).is_ok()
        };
        self.counted(rules).iter().filter(is_host).map(String::as_str).collect()
    }

    /// For messages. A peer chose the text.
    pub fn listed(&self) -> Vec<String> {
        let names = self.dns_names.iter().chain(self.counted(Rules::Kafgate));
        let names = names.map(|name| name.chars().take(253).flat_map(char::escape_debug).collect());
        names.chain(self.addresses.iter().map(IpAddr::to_string)).collect()
    }

    /// Of several CNs, Java reads the last.
    fn counted(&self, rules: Rules) -> &[String] {
        let skipped = if rules == Rules::Librdkafka { 0 } else { self.common_names.len().saturating_sub(1) };
        &self.common_names[skipped..]
    }
}

/// A `*` never stands for a dot. Java takes one in any label but the last. OpenSSL takes one, at either end of the
/// first of three labels or more.
fn matches(pattern: &str, host: &str, rules: Rules) -> bool {
    let (pattern, host) = (pattern.to_ascii_lowercase(), host.to_ascii_lowercase());
    let (wanted, labels): (Vec<&str>, Vec<&str>) = (pattern.split('.').collect(), host.split('.').collect());
    let label_matches = |(at, (wanted_label, label)): (usize, (&&str, &&str))| {
        let Some((before, after)) = wanted_label.split_once('*') else { return wanted_label == label };
        let at_an_end_of_the_first = at == 0 && wanted.len() > 2 && (before.is_empty() || after.is_empty());
        let is_allowed = match rules {
            Rules::Java => at + 1 < wanted.len(),
            Rules::Librdkafka => at_an_end_of_the_first && !label.contains('_'),
            Rules::Kafgate => at_an_end_of_the_first,
        };
        is_allowed && label.strip_prefix(before).is_some_and(|rest| rest.ends_with(after))
    };
    wanted.len() == labels.len() && wanted.iter().zip(&labels).enumerate().all(label_matches)
}
