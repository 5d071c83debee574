//! How Java logs in: the mechanism, and the login module that must go with it.

use super::jaas::{self, Module};
use super::oauth;
use crate::config::{Credentials, ScramHash, Secret, typo_of};
use crate::doctor::properties::remark::{Flaw, Obstacle, beyond, mechanism_advice, shown};
use crate::doctor::properties::settings::Settings;

const JAAS: &str = "sasl.jaas.config";
const MECHANISM: &str = "sasl.mechanism";

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

/// Each mechanism, and the module that provides it.
const MODULES: [(&str, &str); 6] = [
    ("PLAIN", PLAIN),
    ("SCRAM-SHA-256", SCRAM),
    ("SCRAM-SHA-512", SCRAM),
    ("OAUTHBEARER", "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"),
    ("GSSAPI", "com.sun.security.auth.module.Krb5LoginModule"),
    ("AWS_MSK_IAM", "software.amazon.msk.auth.iam.IAMLoginModule"),
];

pub fn credentials(settings: &Settings, mechanism: &str) -> Result<Credentials, Obstacle> {
    let is_name = !mechanism.is_empty() && mechanism.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '-' | '_'));
    if !is_name {
        let seen = format!("sets sasl.mechanism to {}, with which Java never connects", shown(mechanism));
        return settings.refuse(MECHANISM, seen, mechanism_advice(mechanism, &MODULES.map(|(name, _)| name)));
    }
    let Some(config) = settings.need(JAAS)? else {
        let seen =
            "has no sasl.jaas.config, so Java logs in only if -Djava.security.auth.login.config names a JAAS file";
        let advice = "Put the login module and its options in sasl.jaas.config.";
        return Err(settings.remark(Flaw::Incomplete, JAAS, seen, advice).into());
    };
    let module = jaas::parse(config).or_else(|fault| {
        let (seen, advice) = fault.explain();
        // It comes with text that is pasted from a web page, and cannot be seen.
        let advice = if config.contains('\u{a0}') { "Replace its no-break spaces with plain ones." } else { advice };
        settings.refuse(JAAS, format!("has a sasl.jaas.config that {seen}"), advice)
    })?;
    check_module(settings, mechanism, &module.class)?;
    if settings.has("sasl.login.class") {
        return beyond("the class in sasl.login.class does the login");
    }
    match mechanism {
        "OAUTHBEARER" => oauth::credentials(settings, &module),
        "AWS_MSK_IAM" if !module.options_under("aws").iter().all(|(name, _)| name == "DebugCreds") => {
            beyond("kafgate does not follow the aws options in sasl.jaas.config")
        }
        "AWS_MSK_IAM" if cfg!(feature = "aws-msk-iam") => Ok(Credentials::AwsMskIam { region: None }),
        "AWS_MSK_IAM" => beyond("AWS_MSK_IAM needs a kafgate built with --features aws-msk-iam"),
        "GSSAPI" if module.option("serviceName").is_none() && !settings.has("sasl.kerberos.service.name") => {
            settings.refuse(JAAS, "names no Kerberos service", "Set sasl.kerberos.service.name=kafka.")
        }
        "GSSAPI" => beyond("kafgate cannot log in with Kerberos"),
        _ if settings.has("sasl.client.callback.handler.class") => {
            beyond("the class in sasl.client.callback.handler.class gives the credentials")
        }
        _ => by_password(settings, mechanism, &module),
    }
}

fn check_module(settings: &Settings, mechanism: &str, class: &str) -> Result<(), Obstacle> {
    let classes = MODULES.map(|(_, class)| class);
    // Spark and Flink put a prefix before Kafka's packages.
    let Some(known) = classes.into_iter().find(|known| class.ends_with(known)) else {
        let short = |class: &str| class.rsplit('.').next().unwrap_or_default().to_owned();
        let is_kafkas = !class.contains('.') || class.starts_with("org.apache.kafka.");
        let same_name = classes.into_iter().find(|known| is_kafkas && short(known) == short(class));
        return match same_name.or_else(|| typo_of(class, classes)) {
            Some(meant) => settings.refuse(JAAS, "names a login module that does not exist", format!("Write {meant}.")),
            None => beyond("the login module in sasl.jaas.config is not one of Kafka's"),
        };
    };
    // The JDK itself has PLAIN. Every other mechanism comes with its module.
    if MODULES.contains(&(mechanism, known)) || (mechanism, known) == ("PLAIN", SCRAM) {
        return Ok(());
    }
    let fitting: Vec<&str> = MODULES.iter().filter(|pair| pair.1 == known).map(|pair| pair.0).collect();
    let default = if settings.has(MECHANISM) { "" } else { "the default " };
    let seen =
        format!("has a login module in sasl.jaas.config that does not go with {default}sasl.mechanism={mechanism}");
    settings.refuse(JAAS, seen, format!("Set sasl.mechanism to {}, or change the module.", fitting.join(" or ")))
}

fn by_password(settings: &Settings, mechanism: &str, module: &Module) -> Result<Credentials, Obstacle> {
    let (Some(username), Some(password)) = (module.option("username"), module.option("password")) else {
        let advice = r#"Write username="..." and password="...", in that letter case."#;
        return settings.refuse(JAAS, "has a sasl.jaas.config that lacks the user name or the password", advice);
    };
    let (username, password) = (username.to_owned(), Secret::Given(password.to_owned()));
    let is_token = module.option("tokenauth").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let hash = if mechanism == ScramHash::Sha256.mechanism() { ScramHash::Sha256 } else { ScramHash::Sha512 };
    Ok(match mechanism {
        "PLAIN" => Credentials::Plain { username, password },
        _ if is_token => Credentials::DelegationToken { hash, id: username, hmac: password },
        _ => Credentials::Scram { hash, username, password },
    })
}
