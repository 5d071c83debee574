//! Java's key stores and trust stores, whose format a setting declares.

use crate::doctor::properties::remark::{Obstacle, beyond, shown};
use crate::doctor::properties::settings::{Settings, Type};
use crate::doctor::properties::stores::{self, Store};
use crate::net::tls::StoreFormat::{Der, Jceks, Jks, Pem, Pkcs12};

/// `key` names the file at `path`, and the setting `type_key` says that it is of `kind`.
pub fn declared<'a>(
    settings: &'a Settings,
    key: &'a str,
    path: &str,
    type_key: &str,
    kind: &str,
) -> Result<Store<'a>, Obstacle> {
    // Each of the JDK's two usual types reads the other. PEM is Kafka's own, and only in capitals.
    let formats: &[_] = match kind.to_uppercase().as_str() {
        _ if kind == "PEM" => &[Pem],
        "JKS" => &[Jks, Pkcs12],
        "PKCS12" => &[Pkcs12, Jks],
        "JCEKS" => &[Jceks, Jks],
        _ if Type::Word("PKCS11 BCFKS BKS DKS Windows-MY Windows-ROOT KeychainStore").allows_word(kind) => {
            return beyond(format!("kafgate does not read stores of type {kind}"));
        }
        _ => {
            let seen = format!("sets {type_key} to {}, which Java does not know", shown(kind));
            return settings.refuse(settings.any_of(&[type_key]).unwrap_or(key), seen, "Write JKS, PKCS12 or PEM.");
        }
    };
    if path.is_empty() {
        return settings.refuse(
            key,
            "names a store with an empty path, which Java tries to open",
            "Remove that setting.",
        );
    }
    let store = Store::file(settings, key, path);
    if store.path.is_dir() {
        return store.refuse("is a directory", "Java needs one file.");
    }
    let advice = match store.format() {
        Some(Der) | None => format!("Convert it to PEM with openssl, and set {type_key}=PEM."),
        Some(format) => format!("Set {type_key}={}.", stores::name(format)),
    };
    store.expect(formats, "Java", &advice)
}

/// Kafka's own reader of PEM takes less than OpenSSL does.
pub fn check_pem_pair(key: &Store, chain: &Store, has_password: bool) -> Result<(), Obstacle> {
    if key.format() != Some(Pem) || chain.format() != Some(Pem) {
        return Ok(());
    }
    let keys = key.text().matches("PRIVATE KEY-----").count().div_ceil(2);
    if keys != 1 {
        return key.refuse(&format!("has {keys} private keys"), "Java needs one, and its certificate.");
    }
    let is_locked = key.holds("ENCRYPTED PRIVATE KEY");
    if !is_locked && !key.holds("PRIVATE KEY") {
        return key.refuse("has a key that is not PKCS#8", "Convert it with openssl pkcs8 -topk8 -nocrypt.");
    }
    if has_password && !is_locked {
        return key.refuse("has a key that is not encrypted", "Remove ssl.key.password, or Java tries to decrypt it.");
    }
    // Every PKCS#8 key for Ed25519 starts like this.
    if key.text().contains("MC4CAQAwBQYDK2Vw") {
        return key.refuse("has an Ed25519 key, and Java reads none from PEM", "Put it in a PKCS#12 store.");
    }
    if chain.chain().windows(2).any(|pair| pair[0].1 != pair[1].0) {
        return chain.refuse("has certificates out of order", "Put the client's first, and each issuer after it.");
    }
    Ok(())
}
