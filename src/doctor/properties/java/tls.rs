//! Java's TLS settings, in the order in which Kafka's `DefaultSslEngineFactory` looks at them.

use super::stores::{check_pem_pair, declared};
use crate::config::{Identity, UpstreamTls, Verify};
use crate::doctor::properties::remark::{Flaw, Notes, Obstacle, Part, beyond, shown};
use crate::doctor::properties::settings::{Settings, Type};
use crate::doctor::properties::stores::{self, Store};

/// With these, other code than the JDK's finds the certificates.
const PLUG_INS: [&str; 3] = ["ssl.engine.factory.class", "ssl.provider", "security.providers"];

pub fn trust(settings: &Settings, mut tls: UpstreamTls, notes: &mut Notes) -> Result<UpstreamTls, Obstacle> {
    const LOCATION: &str = "ssl.truststore.location";
    const INLINE: &str = "ssl.truststore.certificates";
    const PASSWORD: &str = "ssl.truststore.password";
    const TYPE: &str = "ssl.truststore.type";
    const NAMES: &str = "ssl.endpoint.identification.algorithm";
    has_no_plug_in(settings, "ssl.trustmanager.algorithm")?;
    versions(settings, notes)?;
    tls.verify = match settings.need(NAMES)?.unwrap_or("https") {
        "" => Verify::ChainOnly,
        known if Type::Word("https ldap ldaps").allows_word(known) => Verify::Full,
        other => {
            let seen = format!("sets {NAMES} to {}, with which every handshake of Java's fails", shown(other));
            return settings.refuse(NAMES, seen, "Write https, or nothing after the = for no name check.");
        }
    };
    let kind = settings.need(TYPE)?.unwrap_or("JKS");
    let (key, store) = match (settings.need(INLINE)?, settings.need(LOCATION)?) {
        (Some(_), _) if kind != "PEM" => return lacks(settings, INLINE, &format!("{TYPE}=PEM")),
        (Some(_), Some(_)) => return excludes(settings, INLINE, LOCATION),
        (Some(pem), None) => (INLINE, Store::inline(settings, INLINE, pem, &mut tls)),
        (None, Some(path)) => (LOCATION, declared(settings, LOCATION, path, TYPE, kind)?),
        (None, None) if settings.has(PASSWORD) => return lacks(settings, PASSWORD, LOCATION),
        (None, None) => return Ok(tls),
    };
    if kind == "PEM" && settings.has(PASSWORD) {
        return excludes(settings, PASSWORD, "a PEM truststore");
    }
    (tls.ca, tls.ca_password) = (Some(store.path), settings.secret(PASSWORD)?);
    stores::open(settings, key, PASSWORD, tls)
}

pub fn identity(settings: &Settings, mut tls: UpstreamTls, notes: &mut Notes) -> Result<UpstreamTls, Obstacle> {
    const LOCATION: &str = "ssl.keystore.location";
    const KEY: &str = "ssl.keystore.key";
    const CHAIN: &str = "ssl.keystore.certificate.chain";
    const PASSWORD: &str = "ssl.keystore.password";
    const KEY_PASSWORD: &str = "ssl.key.password";
    const TYPE: &str = "ssl.keystore.type";
    has_no_plug_in(settings, "ssl.keymanager.algorithm")?;
    let kind = settings.need(TYPE)?.unwrap_or("JKS");
    let (setting, key, chain) = match (settings.need(KEY)?, settings.need(CHAIN)?, settings.need(LOCATION)?) {
        (Some(_), ..) if kind != "PEM" => return lacks(settings, KEY, &format!("{TYPE}=PEM")),
        (Some(_), None, _) => return lacks(settings, KEY, CHAIN),
        (None, Some(_), _) => return lacks(settings, CHAIN, KEY),
        (Some(_), _, Some(_)) => return excludes(settings, KEY, LOCATION),
        (Some(key), Some(chain), None) => {
            (KEY, Store::inline(settings, KEY, key, &mut tls), Some(Store::inline(settings, CHAIN, chain, &mut tls)))
        }
        (None, None, Some(path)) => (LOCATION, declared(settings, LOCATION, path, TYPE, kind)?, None),
        (None, None, None) if settings.has(PASSWORD) => return lacks(settings, PASSWORD, LOCATION),
        (None, None, None) => return Ok(tls),
    };
    let chain = chain.as_ref().unwrap_or(&key);
    match (kind == "PEM", settings.has(PASSWORD)) {
        (true, true) => return excludes(settings, PASSWORD, "a PEM keystore"),
        (true, false) => check_pem_pair(&key, chain, settings.has(KEY_PASSWORD))?,
        (false, false) => return lacks(settings, LOCATION, PASSWORD),
        (false, true) => {}
    }
    if key.is_under_pbes2() {
        let seen = "names a PEM key that is encrypted with PBES2, which Java 17 cannot read and newer ones may";
        let advice = "Put it in a PKCS#12 store, or encrypt it with openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES.";
        notes.add(settings.remark(Flaw::Incomplete, setting, seen, advice));
    }
    let passwords = if kind == "PEM" { KEY_PASSWORD } else { &format!("{PASSWORD} and {KEY_PASSWORD}") };
    tls.key_password = settings.secret(KEY_PASSWORD)?;
    tls.identity =
        Some(Identity { cert: chain.path.clone(), key: key.path.clone(), password: settings.secret(PASSWORD)? });
    stores::open(settings, setting, passwords, tls)
}

fn has_no_plug_in(settings: &Settings, algorithm: &str) -> Result<(), Obstacle> {
    let usual = Type::Word("PKIX SunPKIX SunX509 NewSunX509 X509 X.509");
    let other = settings.need(algorithm)?.filter(|name| !usual.allows_word(name)).map(|_| algorithm);
    settings.any_of(&PLUG_INS).or(other).map_or(Ok(()), |key| beyond(format!("kafgate does not follow {key}")))
}

/// kafgate offers TLS 1.2 and 1.3 with its own ciphers, whatever the client does.
fn versions(settings: &Settings, notes: &mut Notes) -> Result<(), Obstacle> {
    const ENABLED: &str = "ssl.enabled.protocols";
    let protocol = settings.get("ssl.protocol").unwrap_or("TLS");
    if !Type::Word("TLS TLSv1 TLSv1.1 TLSv1.2 TLSv1.3 SSL SSLv3").allows_word(protocol) {
        let seen = format!("sets ssl.protocol to {}, which Java does not know", shown(protocol));
        return settings.refuse("ssl.protocol", seen, "Write TLSv1.3 or TLSv1.2.");
    }
    let enabled = settings.get(ENABLED).filter(|list| !list.is_empty()).unwrap_or("TLSv1.2,TLSv1.3");
    let enabled: Vec<&str> = enabled.split(',').map(str::trim).collect();
    let usable = ["TLSv1.2", "TLSv1.3"].iter().filter(|version| enabled.contains(version)).count();
    let known = Type::Exact("SSLv2Hello SSLv3 TLSv1 TLSv1.1 TLSv1.2 TLSv1.3");
    if usable == 0 || !enabled.iter().all(|version| known.allows_word(version)) {
        let seen = format!("sets {ENABLED} to versions that Java does not know or no longer allows");
        return settings.refuse(ENABLED, seen, "Write TLSv1.2,TLSv1.3, in that letter case.");
    }
    let limits = [
        (ENABLED, usable == 1),
        ("ssl.protocol", protocol.eq_ignore_ascii_case("TLSv1.2")),
        ("ssl.cipher.suites", settings.has("ssl.cipher.suites") && !settings.is("ssl.cipher.suites", "")),
    ];
    for (key, _) in limits.iter().filter(|(_, is_limited)| *is_limited) {
        notes.leave(Part::Handshake, format!("kafgate does not follow {key}"));
    }
    Ok(())
}

fn lacks<T>(settings: &Settings, key: &str, needed: &str) -> Result<T, Obstacle> {
    settings.refuse(key, format!("sets {key} without {needed}, which Java refuses"), format!("Set {needed}."))
}

fn excludes<T>(settings: &Settings, key: &str, other: &str) -> Result<T, Obstacle> {
    settings.refuse(key, format!("sets {key} beside {other}, which Java refuses"), "Remove the line.")
}
