//! A client's TLS and SASL settings, as the settings of kafgate's own dialler.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Properties, PropertiesError, jaas};
use crate::config::{Credentials, Identity, Login, Secret, Upstream, UpstreamTls, Verify};

type Result<T> = std::result::Result<T, PropertiesError>;

fn fault<T>(problem: impl Into<String>) -> Result<T> {
    Err(PropertiesError::Setting(problem.into()))
}

impl Properties {
    /// Makes `upstream` connect and log in as this client does.
    pub fn secure(&self, upstream: &mut Upstream) -> Result<()> {
        let protocol = self.word(&["security.protocol"]).unwrap_or_default();
        if protocol.ends_with("ssl") {
            upstream.tls = Some(self.tls()?);
        }
        if protocol.starts_with("sasl") {
            upstream.sasl = Some(Login { credentials: self.credentials()?, log_in_clients: false });
        }
        Ok(())
    }

    fn tls(&self) -> Result<UpstreamTls> {
        let mut inline = Vec::new();
        // PEM that stands in the file itself goes by the name of its setting.
        let mut source = |files: &[&str], texts: &[&str]| -> Result<Option<PathBuf>> {
            for &key in texts {
                if let Some(pem) = self.secret(&[key])? {
                    inline.push((PathBuf::from(key), pem));
                    return Ok(Some(key.into()));
                }
            }
            Ok(self.literal(files)?.map(PathBuf::from))
        };
        let ca =
            source(&["ssl.truststore.location", "ssl.ca.location"], &["ssl.truststore.certificates", "ssl.ca.pem"])?;
        let cert = source(
            &["ssl.keystore.location", "ssl.certificate.location"],
            &["ssl.keystore.certificate.chain", "ssl.certificate.pem"],
        )?;
        let key = source(&["ssl.keystore.location", "ssl.key.location"], &["ssl.keystore.key", "ssl.key.pem"])?;
        let identity = match (cert, key) {
            (Some(cert), Some(key)) => {
                Some(Identity { cert, key, password: self.secret(&["ssl.keystore.password", "ssl.key.password"])? })
            }
            (Some(_), None) => {
                return fault("has a client certificate and no key; set ssl.key.location or ssl.keystore.key");
            }
            (None, Some(_)) => {
                return fault(
                    "has a client key and no certificate; set ssl.certificate.location or ssl.keystore.certificate.chain",
                );
            }
            (None, None) => None,
        };
        let names = self.values.get("ssl.endpoint.identification.algorithm");
        let verify = if self.flag("enable.ssl.certificate.verification") == Some(false) {
            Verify::Nothing
        } else if names.is_some_and(|algorithm| !algorithm.eq_ignore_ascii_case("https")) {
            Verify::ChainOnly
        } else {
            Verify::Full
        };
        // librdkafka's word for the system's roots.
        let ca = ca.filter(|path| path.as_os_str() != "probe");
        Ok(UpstreamTls {
            ca,
            ca_password: self.secret(&["ssl.truststore.password"])?,
            identity,
            inline,
            verify,
            ..UpstreamTls::default()
        })
    }

    fn credentials(&self) -> Result<Credentials> {
        let Some(jaas) = jaas::options(self.literal(&["sasl.jaas.config"])?.unwrap_or_default()) else {
            return fault("sasl.jaas.config has a quote that is not closed");
        };
        match self.word(&["sasl.mechanism", "sasl.mechanisms"]).as_deref() {
            Some("plain") => self.user(&jaas).map(|(username, password)| Credentials::Plain { username, password }),
            Some("scram-sha-256") => {
                self.user(&jaas).map(|(username, password)| Credentials::ScramSha256 { username, password })
            }
            Some("scram-sha-512") => {
                self.user(&jaas).map(|(username, password)| Credentials::ScramSha512 { username, password })
            }
            Some("oauthbearer") => self.oauth(&jaas),
            Some("aws_msk_iam") => Ok(Credentials::AwsMskIam { region: None }),
            other => fault(format!(
                "sasl.mechanism is {}; kafgate can log in with PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM",
                other.map_or("not set, which means GSSAPI".to_owned(), |word| format!("{:?}", word.to_uppercase()))
            )),
        }
    }

    fn user(&self, jaas: &BTreeMap<String, String>) -> Result<(String, Secret)> {
        let username = self.option(jaas, "username", &["sasl.username"])?;
        match (username, self.option(jaas, "password", &["sasl.password"])?) {
            (Some(username), Some(password)) => Ok((username, Secret::Given(password))),
            _ if self.get(&["sasl.jaas.config"]).is_some() => fault(
                r#"sasl.jaas.config needs username="..." and password="..."; if it goes on to another line, end each line with \"#,
            ),
            _ => fault(
                "has no user name and password; set sasl.jaas.config (Java), or sasl.username and sasl.password (librdkafka)",
            ),
        }
    }

    fn oauth(&self, jaas: &BTreeMap<String, String>) -> Result<Credentials> {
        let id = self.option(
            jaas,
            "clientId",
            &["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"],
        )?;
        let secret_keys = ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"];
        let secret = self.option(jaas, "clientSecret", &secret_keys)?;
        let (Some(url), Some(client_id), Some(secret)) =
            (self.get(&["sasl.oauthbearer.token.endpoint.url"]), id, secret)
        else {
            return fault("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, a client id and a client secret");
        };
        let java = jaas.iter().filter_map(|(name, value)| Some((name.strip_prefix("extension_")?, value.as_str())));
        let listed = self.get(&["sasl.oauthbearer.extensions"]).unwrap_or_default().split(',');
        let extensions = java.chain(listed.filter_map(|pair| pair.trim().split_once('=')));
        Ok(Credentials::OauthClient {
            token_url: url.to_owned(),
            client_id,
            client_secret: Secret::Given(secret),
            scope: self.option(jaas, "scope", &["sasl.oauthbearer.scope"])?,
            extensions: extensions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        })
    }

    /// A JAAS option, or else the setting that stands for it.
    fn option(&self, jaas: &BTreeMap<String, String>, name: &str, keys: &[&str]) -> Result<Option<String>> {
        Ok(jaas.get(name).map(String::as_str).or(self.literal(keys)?).map(str::to_owned))
    }

    fn secret(&self, keys: &[&str]) -> Result<Option<Secret>> {
        Ok(self.literal(keys)?.map(|text| Secret::Given(text.to_owned())))
    }

    /// A value that is used as it stands. A damaged one would look like a wrong password.
    fn literal(&self, keys: &[&str]) -> Result<Option<&str>> {
        let Some((key, value)) = keys.iter().find_map(|key| Some((key, self.get(&[key])?))) else { return Ok(None) };
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return fault(format!("{key} has a letter that is not UTF-8; save the file as UTF-8"));
        }
        if ["${file:", "${env:", "${directory:"].iter().any(|reference| value.contains(reference)) {
            return fault(format!(
                "{key} refers to a config provider; pass a copy of the file with the value filled in"
            ));
        }
        Ok(Some(value))
    }
}
