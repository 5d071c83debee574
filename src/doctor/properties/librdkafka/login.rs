//! How librdkafka logs in.

use super::tls::cas;
use crate::config::{Credentials, Rules, ScramHash, Secret, TokenForm, TokenRequest, UpstreamTls};
use crate::doctor::properties::remark::{Flaw, Obstacle, beyond, mechanism_advice, shown};
use crate::doctor::properties::settings::Settings;

const MECHANISM: &str = "sasl.mechanism";
const MECHANISMS: [&str; 5] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"];
const METHOD: &str = "sasl.oauthbearer.method";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const UNSIGNED: &str = "enable.sasl.oauthbearer.unsecure.jwt";

pub fn credentials(settings: &Settings, mechanism: &str) -> Result<Credentials, Obstacle> {
    let user = || match (settings.get("sasl.username"), settings.get("sasl.password")) {
        (Some(username), Some(password)) => Ok((username.to_owned(), Secret::Given(password.to_owned()))),
        _ => settings.refuse(MECHANISM, "asks for a login with no credentials", "Set sasl.username and sasl.password."),
    };
    let scram = |hash| user().map(|(username, password)| Credentials::Scram { hash, username, password });
    match mechanism {
        "PLAIN" => user().map(|(username, password)| Credentials::Plain { username, password }),
        "SCRAM-SHA-256" => scram(ScramHash::Sha256),
        "SCRAM-SHA-512" => scram(ScramHash::Sha512),
        "OAUTHBEARER" => oauth(settings),
        "GSSAPI" if !settings.has(MECHANISM) && settings.has("sasl.password") => {
            let seen = "has a password and no sasl.mechanism, whose default is GSSAPI";
            settings.refuse("sasl.password", seen, "Set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")
        }
        "GSSAPI" => beyond("kafgate cannot log in with Kerberos"),
        _ => {
            let seen = format!("sets sasl.mechanism to {}, which librdkafka refuses", shown(mechanism));
            settings.refuse(MECHANISM, seen, mechanism_advice(mechanism, &MECHANISMS))
        }
    }
}

fn oauth(settings: &Settings) -> Result<Credentials, Obstacle> {
    match (settings.is(METHOD, "oidc"), settings.is(UNSIGNED, "true")) {
        (true, true) => return Err(settings.conflict(Flaw::Refused, UNSIGNED, METHOD, "Remove one of them.").into()),
        (true, false) => {}
        (false, true) => return beyond("the client makes an unsigned token itself"),
        (false, false) if settings.has(URL) => {
            return settings.refuse(
                URL,
                "names a token endpoint that librdkafka does not use",
                format!("Set {METHOD}=oidc."),
            );
        }
        (false, false) => return beyond("the application's callback gives the token"),
    }
    let others = [
        ("sasl.oauthbearer.grant.type", "client_credentials"),
        ("sasl.oauthbearer.metadata.authentication.type", "none"),
    ];
    if let Some((key, _)) = others.iter().find(|(key, usual)| settings.has(key) && !settings.is(key, usual)) {
        return beyond(format!("kafgate does not follow {}", settings.quote(key)));
    }
    let id = settings.get("sasl.oauthbearer.client.credentials.client.id");
    let secret = settings.get("sasl.oauthbearer.client.credentials.client.secret");
    let (Some(url), Some(id), Some(secret)) = (settings.get(URL), id, secret) else {
        let advice = format!("Set {URL}, sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret.");
        return settings.refuse(METHOD, "asks for OIDC, and a part of it is missing", advice);
    };
    let extensions = settings.get("sasl.oauthbearer.extensions").unwrap_or_default().split(',');
    let extensions = extensions.filter_map(|pair| pair.trim().split_once('='));
    let tls = UpstreamTls { rules: Rules::Librdkafka, ..UpstreamTls::default() };
    Ok(Credentials::OauthClient {
        token_url: url.to_owned(),
        client_id: id.to_owned(),
        client_secret: Secret::Given(secret.to_owned()),
        scope: settings.get("sasl.oauthbearer.scope").map(str::to_owned),
        extensions: extensions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        request: Box::new(TokenRequest {
            form: Vec::new(),
            tls: cas(settings, ["https.ca.location", "https.ca.pem"], tls)?,
            token: TokenForm::Jwt,
        }),
    })
}
