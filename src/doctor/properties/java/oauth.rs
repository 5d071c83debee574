//! Where Java gets an OAUTHBEARER token, which depends on the login callback handler.

use std::path::PathBuf;

use super::jaas::Module;
use super::stores::declared;
use crate::config::{Credentials, Rules, Secret, TokenForm, TokenRequest, UpstreamTls, Verify};
use crate::doctor::properties::remark::{Flaw, Obstacle, beyond};
use crate::doctor::properties::settings::{Settings, Type};
use crate::doctor::properties::stores::{self, Store};

const JAAS: &str = "sasl.jaas.config";
const HANDLER: &str = "sasl.login.callback.handler.class";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";

const KAFKAS: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler";
/// Its place before Kafka 4.0.
const KAFKAS_OLD: &str = "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler";
const STRIMZIS: &str = "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler";

pub fn credentials(settings: &Settings, module: &Module) -> Result<Credentials, Obstacle> {
    match settings.need(HANDLER)? {
        Some(class) if class.ends_with(KAFKAS) || class.ends_with(KAFKAS_OLD) => by_kafka(settings, module),
        Some(class) if class.ends_with(STRIMZIS) => by_strimzi(settings, module),
        Some(class) => beyond(format!("the token comes from {class}")),
        None if !module.options_under("unsecuredLogin").is_empty() => {
            beyond("the client makes an unsigned token itself")
        }
        None => {
            let class = if module.options_under("oauth.").is_empty() { KAFKAS } else { STRIMZIS };
            settings.refuse(JAAS, "has no handler that gets an OAUTHBEARER token", format!("Set {HANDLER}={class}."))
        }
    }
}

fn by_kafka(settings: &Settings, module: &Module) -> Result<Credentials, Obstacle> {
    let others = [
        "sasl.oauthbearer.jwt.retriever.class",
        "sasl.oauthbearer.assertion.file",
        "sasl.oauthbearer.assertion.claim.iss",
    ];
    if let Some(key) = settings.any_of(&others) {
        return beyond(format!("kafgate does not follow {key}"));
    }
    let Some(url) = settings.need(URL)? else {
        return settings.refuse(HANDLER, "names a handler that has no token endpoint", format!("Set {URL}."));
    };
    let extensions = module.options_under("extension_");
    if let Some(path) = url.strip_prefix("file:") {
        let path = PathBuf::from(path.strip_prefix("//").unwrap_or(path));
        return Ok(Credentials::Token { token: Secret::File { setting: URL, path }, extensions });
    }
    // From Kafka 4.1 the settings go before the options.
    let either = |key, option| Ok::<_, Obstacle>(settings.need(key)?.or(module.option(option)));
    let id = either("sasl.oauthbearer.client.credentials.client.id", "clientId")?;
    let secret = either("sasl.oauthbearer.client.credentials.client.secret", "clientSecret")?;
    let (Some(id), Some(secret)) = (id, secret) else {
        let advice = r#"Write clientId="..." and clientSecret="..."."#;
        return settings.refuse(JAAS, "has a sasl.jaas.config that lacks the OAuth client's id or secret", advice);
    };
    if !module.options_under("ssl.keystore").is_empty() {
        return beyond("kafgate shows no certificate to a token endpoint");
    }
    let token =
        if settings.has("sasl.oauthbearer.jwt.validator.class") { TokenForm::Any } else { TokenForm::SignedJwt };
    let encodes = settings.is("sasl.oauthbearer.header.urlencode", "true");
    let spelt = |text: &str| if encodes { form_encoded(text.trim()) } else { text.trim().to_owned() };
    Ok(Credentials::OauthClient {
        token_url: url.to_owned(),
        client_id: spelt(id),
        client_secret: Secret::Given(spelt(secret)),
        scope: either("sasl.oauthbearer.scope", "scope")?.map(str::to_owned),
        extensions,
        request: Box::new(TokenRequest { form: Vec::new(), tls: endpoint_trust(settings, module, "ssl.")?, token }),
    })
}

fn by_strimzi(settings: &Settings, module: &Module) -> Result<Credentials, Obstacle> {
    let option = |name: &str| module.option(&format!("oauth.{name}")).map(str::to_owned);
    let extensions = module.options_under("oauth.sasl.extension.");
    let in_file = |path: String| Secret::File { setting: "oauth.access.token.location", path: path.into() };
    if let Some(token) = option("access.token.location").map(in_file).or(option("access.token").map(Secret::Given)) {
        return Ok(Credentials::Token { token, extensions });
    }
    if !module.options_under("oauth.refresh.token").is_empty() {
        return beyond("a refresh token may be good for one use, and that is the client's");
    }
    let (user, password) = (option("password.grant.username"), option("password.grant.password"));
    let secret = option("client.secret");
    if secret.is_none() && (user.is_some() || !module.options_under("oauth.client.assertion").is_empty()) {
        return beyond("kafgate gets tokens only with oauth.client.secret");
    }
    let (Some(token_url), Some(client_id), Some(secret)) = (option("token.endpoint.uri"), option("client.id"), secret)
    else {
        let seen = "lacks oauth.token.endpoint.uri, oauth.client.id or oauth.client.secret, so Java logs in only if \
            a variable or a system property has it";
        return Err(settings.remark(Flaw::Incomplete, JAAS, seen, "Put all three in sasl.jaas.config.").into());
    };
    let is_opaque = option("access.token.is.jwt").is_some_and(|flag| Type::Word("false no n 0").allows_word(&flag));
    let token = if is_opaque { TokenForm::Any } else { TokenForm::Jwt };
    let grant = if user.is_some() { Some("password".to_owned()) } else { option("client.credentials.grant.type") };
    let form = [("grant_type", grant), ("username", user), ("password", password), ("audience", option("audience"))];
    let form = form.into_iter().filter_map(|(name, value)| Some((name, Secret::Given(value?)))).collect();
    Ok(Credentials::OauthClient {
        token_url,
        client_id,
        client_secret: Secret::Given(secret),
        scope: option("scope"),
        extensions,
        request: Box::new(TokenRequest { form, tls: endpoint_trust(settings, module, "oauth.ssl.")?, token }),
    })
}

/// The token endpoint is not verified with the brokers' truststore, but with one among the module's options.
fn endpoint_trust(settings: &Settings, module: &Module, prefix: &str) -> Result<UpstreamTls, Obstacle> {
    let option = |name: &str| module.option(&format!("{prefix}{name}"));
    let mut tls = UpstreamTls { rules: Rules::Java, ..UpstreamTls::default() };
    if prefix.starts_with("oauth") && option("endpoint.identification.algorithm") == Some("") {
        tls.verify = Verify::ChainOnly;
    }
    let kind = option("truststore.type").unwrap_or("JKS");
    // Only Strimzi takes PEM in any letter case.
    let kind = if prefix.starts_with("oauth") { &kind.to_uppercase() } else { kind };
    let name = |setting: &str| format!("{prefix}truststore.{setting}");
    tls.ca = match (option("truststore.certificates"), option("truststore.location")) {
        (Some(pem), _) if kind == "PEM" => Some(Store::inline(settings, JAAS, pem, &mut tls).path),
        (_, Some(path)) => Some(declared(settings, JAAS, path, &name("type"), kind)?.path),
        _ => return Ok(tls),
    };
    tls.ca_password = option("truststore.password").map(|password| Secret::Given(password.to_owned()));
    stores::open(settings, JAAS, &name("password"), tls)
}

/// As `java.net.URLEncoder` does it.
fn form_encoded(text: &str) -> String {
    let spell = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}
