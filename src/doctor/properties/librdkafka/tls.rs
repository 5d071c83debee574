//! librdkafka's TLS settings, which it hands to OpenSSL.

use crate::config::{Identity, UpstreamTls, Verify};
use crate::doctor::properties::remark::{Flaw, Notes, Obstacle, Part, beyond};
use crate::doctor::properties::settings::Settings;
use crate::doctor::properties::stores::{self, Store};
use crate::net::tls::StoreFormat::{Pem, Pkcs12};

pub fn trust(settings: &Settings, mut tls: UpstreamTls, notes: &mut Notes) -> Result<UpstreamTls, Obstacle> {
    let limits = ["ssl.cipher.suites", "ssl.curves.list", "ssl.sigalgs.list", "ssl.crl.location", "ssl.providers"];
    for key in limits.into_iter().filter(|key| settings.has(key)) {
        notes.leave(Part::Handshake, format!("kafgate does not follow {key}"));
    }
    let checks_names = !settings.is("ssl.endpoint.identification.algorithm", "none");
    tls.verify = if checks_names { Verify::Full } else { Verify::ChainOnly };
    // The CAs must load even if they are not used.
    let mut tls = cas(settings, ["ssl.ca.location", "ssl.ca.pem"], tls)?;
    if settings.is("enable.ssl.certificate.verification", "false") {
        tls.verify = Verify::Nothing;
    }
    Ok(tls)
}

/// `keys` are the settings for a file or directory, and for PEM.
pub fn cas(settings: &Settings, keys: [&str; 2], mut tls: UpstreamTls) -> Result<UpstreamTls, Obstacle> {
    let [location, inline] = keys;
    // "probe" is librdkafka's word for the system's roots.
    match (settings.has(location) && !settings.is(location, "probe"), settings.has(inline)) {
        (true, true) => return beyond(format!("kafgate does not join {location} and {inline}")),
        (false, false) => return Ok(tls),
        _ => {}
    }
    let Some((key, store)) = pem(settings, keys, &mut tls)? else { return Ok(tls) };
    tls.ca = Some(store.path);
    stores::open(settings, key, "the file", tls)
}

pub fn identity(settings: &Settings, mut tls: UpstreamTls, _: &mut Notes) -> Result<UpstreamTls, Obstacle> {
    const STORE: &str = "ssl.keystore.location";
    if settings.has("ssl.engine.location") {
        return beyond("kafgate does not follow ssl.engine.location");
    }
    let cert = pem(settings, ["ssl.certificate.location", "ssl.certificate.pem"], &mut tls)?;
    let key = pem(settings, ["ssl.key.location", "ssl.key.pem"], &mut tls)?;
    let (setting, cert, key, password) = match (settings.get(STORE), cert, key) {
        (Some(path), ..) => {
            let advice = "For PEM, set ssl.certificate.location and ssl.key.location. Convert JKS with keytool.";
            let store = Store::file(settings, STORE, path).expect(&[Pkcs12], "librdkafka", advice)?;
            (STORE, store.path.clone(), store.path, "ssl.keystore.password")
        }
        (None, Some((_, cert)), Some((setting, key))) => {
            let chain = cert.chain();
            if chain
                .split_first()
                .is_some_and(|(first, rest)| rest.iter().any(|other| other.1 == first.0 && other != first))
            {
                return cert.refuse("starts with an issuer's certificate", "Put the client's own first.");
            }
            (setting, cert.path, key.path, "ssl.key.password")
        }
        (None, Some((setting, cert)), None) => {
            let flaw = if cert.format().is_some() { Flaw::Misread } else { Flaw::Refused };
            let seen = format!("sets {setting} and no key, so librdkafka shows no certificate");
            return Err(settings
                .remark(flaw, setting, seen, "Set ssl.key.location, even if it is the same file.")
                .into());
        }
        (None, None, Some((setting, _))) => {
            return settings.refuse(
                setting,
                format!("sets {setting} and no certificate"),
                "Set ssl.certificate.location.",
            );
        }
        (None, None, None) => return Ok(tls),
    };
    tls.identity = Some(Identity { cert, key, password: settings.secret(password)? });
    stores::open(settings, setting, password, tls)
}

/// What one of the two settings gives, with that setting. The text is loaded last, so it wins.
fn pem<'a>(
    settings: &'a Settings,
    [location, inline]: [&'a str; 2],
    tls: &mut UpstreamTls,
) -> Result<Option<(&'a str, Store<'a>)>, Obstacle> {
    Ok(match (settings.get(inline), settings.get(location)) {
        (Some(text), _) if !text.contains('\n') => {
            let seen = format!("sets {inline}, but PEM needs line ends, and a line holds none");
            return settings.refuse(inline, seen, format!("Put it in a file, and set {location}."));
        }
        (Some(text), _) => Some((inline, Store::inline(settings, inline, text, tls))),
        (None, Some(path)) => {
            let advice = "Convert it to PEM with openssl, or with keytool -exportcert -rfc.";
            Some((location, Store::file(settings, location, path).expect(&[Pem], "librdkafka", advice)?))
        }
        (None, None) => None,
    })
}
