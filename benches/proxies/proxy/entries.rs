//! Client entries for kafgate, such that a session is compared with every one.

use crate::network::Network;
use crate::traffic::Setup;
use crate::traffic::tls::Pki;

/// The name of the last entry, which the load's clients match.
pub const MATCHING_ENTRY: &str = "bench";

/// As TOML. The others have a mix of selectors, and match no client.
pub fn entries(count: usize, setup: Setup) -> String {
    let other = |number: usize| {
        let from = format!("from = '172.16.{}.{}'", number / 256, number % 256);
        // Certificates can select only where clients are asked for one.
        let selectors = match number % if setup.mutual { 6 } else { 4 } {
            0 => from,
            1 => format!("user = 'team{number}'"),
            2 => format!("{from}\nuser = 'team{number}-*'"),
            3 => format!("mechanism = 'SCRAM-SHA-512'\nuser = '*-app{number}'"),
            4 => format!("subject = 'CN=service{number}-*'"),
            _ => format!("san = 'service{number}.example'"),
        };
        format!("[[cluster.client]]\nname = 'team{number}'\n{selectors}\n")
    };
    let others: String = (1..count).map(other).collect();
    let user = if setup.login.is_some() { "user = 'bench'" } else { "" };
    let subject = if setup.mutual { format!("subject = '{}'", Pki::CLIENT_SUBJECT) } else { String::new() };
    format!(
        "cluster.unlisted_clients = 'deny'
         {others}
         [[cluster.client]]
         name = '{MATCHING_ENTRY}'
         from = ['127.0.0.0/8', '{}']
         {user}
         {subject}",
        Network::SUBNET
    )
}
