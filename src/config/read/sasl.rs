//! `[cluster.upstream.sasl]` and `[cluster.client.upstream.sasl]`.

use super::table::{Table, text_of};
use crate::config::ScramHash::{Sha256, Sha512};
use crate::config::input::{Node, Value};
use crate::config::keys::Key;
use crate::config::keys::cluster::client::upstream::sasl as of_entry;
use crate::config::keys::cluster::upstream::sasl as of_cluster;
use crate::config::spelling::fold;
use crate::config::values::{self, Parsed, bad, choice, dial};
use crate::config::{Credentials, Login, Secret};

/// The keys of a login, in one of the two tables.
struct Keys {
    mechanism: &'static Key,
    username: &'static Key,
    password: [&'static Key; 2],
    token: [&'static Key; 2],
    token_url: &'static Key,
    client_id: &'static Key,
    client_secret: [&'static Key; 2],
    scope: &'static Key,
    extensions: &'static Key,
    region: &'static Key,
}

macro_rules! keys_in {
    ($table:ident) => {
        Keys {
            mechanism: $table::mechanism,
            username: $table::username,
            password: [$table::password_file, $table::password_env],
            token: [$table::token_file, $table::token_env],
            token_url: $table::token_url,
            client_id: $table::client_id,
            client_secret: [$table::client_secret_file, $table::client_secret_env],
            scope: $table::scope,
            extensions: $table::extensions,
            region: $table::region,
        }
    };
}

#[derive(Clone, Copy)]
enum Mechanism {
    Password(fn(String, Secret) -> Credentials),
    OauthBearer,
    AwsMskIam,
}

const MECHANISMS: [(&str, Mechanism); 5] = [
    ("PLAIN", Mechanism::Password(|username, password| Credentials::Plain { username, password })),
    (
        "SCRAM-SHA-256",
        Mechanism::Password(|username, password| Credentials::Scram { hash: Sha256, username, password }),
    ),
    (
        "SCRAM-SHA-512",
        Mechanism::Password(|username, password| Credentials::Scram { hash: Sha512, username, password }),
    ),
    ("OAUTHBEARER", Mechanism::OauthBearer),
    ("AWS_MSK_IAM", Mechanism::AwsMskIam),
];

pub fn read(table: &Table) -> Login {
    let log_in_clients = table.get(of_cluster::log_in_clients, values::boolean).unwrap_or(false);
    Login { credentials: credentials(table, &keys_in!(of_cluster)), log_in_clients }
}

pub fn of_entry(table: &Table) -> Credentials {
    credentials(table, &keys_in!(of_entry))
}

fn credentials(table: &Table, key: &Keys) -> Credentials {
    table.require(key.mechanism, format!("write one of {}", MECHANISMS.map(|(name, _)| name).join(", ")));
    let credentials = table.get(key.mechanism, mechanism).and_then(|mechanism| match mechanism {
        Mechanism::Password(credentials) => {
            allow_only(table, key, &[key.username, key.password[0], key.password[1]], "with this mechanism");
            table.require(key.username, "name the user that kafgate logs in as");
            let (username, password) = (table.get(key.username, values::text), table.required_secret(key.password));
            Some(credentials(username?, password?))
        }
        Mechanism::OauthBearer => oauth(table, key),
        Mechanism::AwsMskIam => {
            allow_only(
                table,
                key,
                &[key.region],
                "with AWS_MSK_IAM, which takes its credentials from the AWS environment",
            );
            Some(Credentials::AwsMskIam { region: table.get(key.region, values::text).map(|name| name.to_lowercase()) })
        }
    });
    // After a fault any credentials will do: the login stays, so that lending it is checked in the same run.
    credentials.unwrap_or(Credentials::AwsMskIam { region: None })
}

fn mechanism(text: &str) -> Parsed<Mechanism> {
    if matches!(fold(text).as_str(), "gssapi" | "kerberos") {
        return Err(bad(
            "is Kerberos, with which kafgate cannot log in itself",
            "remove kafgate's login; clients' own GSSAPI logins pass through without it",
        ));
    }
    match choice(&MECHANISMS)(text)? {
        Mechanism::AwsMskIam if !cfg!(feature = "aws-msk-iam") => {
            Err(bad("is AWS_MSK_IAM, which this build of kafgate lacks", "build kafgate with `--features aws-msk-iam`"))
        }
        mechanism => Ok(mechanism),
    }
}

fn oauth(table: &Table, key: &Keys) -> Option<Credentials> {
    let extensions = table
        .node(key.extensions)
        .and_then(|node| table.accept(key.extensions, node, extensions(node)))
        .unwrap_or_default();
    if key.token.iter().any(|key| table.has(key)) {
        allow_only(
            table,
            key,
            &[key.token[0], key.token[1], key.extensions],
            "when the token comes from a file or a variable",
        );
        return Some(Credentials::Token { token: table.secret(key.token)?, extensions });
    }
    allow_only(
        table,
        key,
        &[key.token_url, key.client_id, key.client_secret[0], key.client_secret[1], key.scope, key.extensions],
        "with OAUTHBEARER",
    );
    if !table.has(key.token_url) {
        let fix = format!("set {}, or set `token_url`, `client_id` and `client_secret_file`", table.name(key.token[0]));
        table.fault(key.mechanism, "OAUTHBEARER has no source of tokens", fix);
        return None;
    }
    table.require(key.client_id, "name the OAuth client that asks for tokens");
    let (token_url, client_id) = (table.get(key.token_url, dial::token_url), table.get(key.client_id, values::text));
    let (client_secret, scope) = (table.required_secret(key.client_secret), table.get(key.scope, values::text));
    Some(Credentials::OauthClient {
        token_url: token_url?,
        client_id: client_id?,
        client_secret: client_secret?,
        scope,
        extensions,
        request: Box::default(),
    })
}

/// RFC 7628 allows letters in a name and printable ASCII in a value, and keeps `auth` for the token.
fn extensions(node: &Node) -> Parsed<Vec<(String, String)>> {
    let fix = "write { logicalCluster = \"lkc-1\" }: letters in a name, which is not `auth`, and ASCII in a value";
    let Value::Table(entries) = &node.value else { return Err(bad("must be a table", fix)) };
    let extension = |Node { key, .. }: &Node, value: &str| {
        let is_name = !key.is_empty() && key != "auth" && key.chars().all(|c| c.is_ascii_alphabetic());
        let is_value = !value.is_empty() && value.chars().all(|c| c.is_ascii_graphic() || c == ' ');
        (is_name && is_value).then(|| (key.clone(), value.to_owned()))
    };
    let pairs = entries.iter().map(|entry| extension(entry, text_of(entry).ok()?.trim()));
    pairs.collect::<Option<_>>().ok_or_else(|| bad("has an entry that brokers would refuse", fix))
}

/// Reports each key that is set and is not among `used`.
fn allow_only(table: &Table, key: &Keys, used: &[&Key], reason: &str) {
    table.forbid_others(&[used, &[key.mechanism, of_cluster::log_in_clients]].concat(), reason, "remove it");
}
