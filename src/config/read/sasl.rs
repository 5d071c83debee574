//! `[cluster.upstream.sasl]`.

use super::Table;
use super::table::text_of;
use crate::config::input::{Node, Value, keys};
use crate::config::spelling::fold;
use crate::config::values::{self, Parsed, bad, choice, dial};
use crate::config::{Credentials, Login, Secret};

const PASSWORD: [&str; 2] = ["password_file", "password_env"];
const TOKEN: [&str; 2] = ["token_file", "token_env"];
const CLIENT_SECRET: [&str; 2] = ["client_secret_file", "client_secret_env"];

#[derive(Clone, Copy)]
enum Mechanism {
    Password(fn(String, Secret) -> Credentials),
    OauthBearer,
    AwsMskIam,
}

const MECHANISMS: [(&str, Mechanism); 5] = [
    ("PLAIN", Mechanism::Password(|username, password| Credentials::Plain { username, password })),
    ("SCRAM-SHA-256", Mechanism::Password(|username, password| Credentials::ScramSha256 { username, password })),
    ("SCRAM-SHA-512", Mechanism::Password(|username, password| Credentials::ScramSha512 { username, password })),
    ("OAUTHBEARER", Mechanism::OauthBearer),
    ("AWS_MSK_IAM", Mechanism::AwsMskIam),
];

pub fn read(table: &Table) -> Login {
    table.require("mechanism", format!("write one of {}", MECHANISMS.map(|(name, _)| name).join(", ")));
    let log_in_clients = table.get("log_in_clients", values::boolean).unwrap_or(false);
    let credentials = table.get("mechanism", mechanism).and_then(|mechanism| match mechanism {
        Mechanism::Password(credentials) => {
            keep_to(table, &["username", PASSWORD[0], PASSWORD[1]], "with this mechanism");
            table.require("username", "name the user that kafgate logs in as");
            let (username, password) = (table.get("username", values::text), table.required_secret(PASSWORD));
            Some(credentials(username?, password?))
        }
        Mechanism::OauthBearer => oauth(table),
        Mechanism::AwsMskIam => {
            keep_to(table, &["region"], "with AWS_MSK_IAM, which takes its credentials from the AWS environment");
            Some(Credentials::AwsMskIam { region: table.get("region", values::text).map(|name| name.to_lowercase()) })
        }
    });
    // After a fault any credentials will do: the login stays, so that lending it is checked in the same run.
    Login { credentials: credentials.unwrap_or(Credentials::AwsMskIam { region: None }), log_in_clients }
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

fn oauth(table: &Table) -> Option<Credentials> {
    let extensions = table
        .node("extensions")
        .and_then(|node| table.accept("extensions", node, extensions(node)))
        .unwrap_or_default();
    if TOKEN.iter().any(|key| table.has(key)) {
        keep_to(table, &[TOKEN[0], TOKEN[1], "extensions"], "when the token comes from a file or a variable");
        return Some(Credentials::Token { token: table.secret(TOKEN)?, extensions });
    }
    keep_to(
        table,
        &["token_url", "client_id", CLIENT_SECRET[0], CLIENT_SECRET[1], "scope", "extensions"],
        "with OAUTHBEARER",
    );
    if !table.has("token_url") {
        let fix = format!("set {}, or set `token_url`, `client_id` and `client_secret_file`", table.name("token_file"));
        table.fault("mechanism", "OAUTHBEARER has no source of tokens", fix);
        return None;
    }
    table.require("client_id", "name the OAuth client that asks for tokens");
    let (token_url, client_id) = (table.get("token_url", dial::token_url), table.get("client_id", values::text));
    let (client_secret, scope) = (table.required_secret(CLIENT_SECRET), table.get("scope", values::text));
    Some(Credentials::OauthClient {
        token_url: token_url?,
        client_id: client_id?,
        client_secret: client_secret?,
        scope,
        extensions,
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
fn keep_to(table: &Table, used: &[&str], reason: &str) {
    let is_unused = |key: &&str| !used.contains(key) && !["mechanism", "log_in_clients"].contains(key);
    let unused: Vec<&str> = keys::SASL.keys.iter().copied().filter(is_unused).collect();
    table.forbid(&unused, reason, "remove it");
}
