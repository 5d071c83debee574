//! Damaged certificates, Java stores and revocation lists are read or refused, and a changed certificate never
//! verifies. The input is a list of edits to good samples, since random bytes would not get past the first field.

use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use kafgate::config::{ClientAuth, Identity, Secret, ServerTls};
use kafgate::net::tls::{ServerContext, certified, store_format, valid_until};

/// A key that guards nothing, and the CA of the others. The password is `sample`.
const STORE: &[u8] = include_bytes!("../samples/store.jks");
const CRL: &[u8] = include_bytes!("../samples/crl.der");
const INTERMEDIATE: &[u8] = include_bytes!("../samples/intermediate.der");
const LEAF: &[u8] = include_bytes!("../samples/leaf.der");
const YEAR_2040: Duration = Duration::from_secs(70 * 365 * 86_400);

static SERVER: LazyLock<ServerContext> = LazyLock::new(|| load(STORE, None).unwrap());

/// Returns whether the edited chain verified.
pub fn check(input: &[u8]) -> bool {
    let mut files = [LEAF, INTERMEDIATE, STORE, CRL].map(<[u8]>::to_vec);
    for &[kind, high, low, byte] in input.as_chunks().0 {
        let file = &mut files[usize::from(kind & 3)];
        let at = usize::from(u16::from_be_bytes([high, low])) % (file.len() + 1);
        match kind >> 4 {
            0 => file.truncate(at),
            1 => file.insert(at, byte),
            _ => file.iter_mut().skip(at).take(1).for_each(|old| *old = byte),
        }
    }
    let [leaf, intermediate, store, crl] = files;
    if input.is_empty() || store != STORE || crl != CRL {
        store_format(&store);
        if let Err(message) = load(&store, Some(&crl)) {
            assert!(!input.is_empty() && !message.contains(char::is_control), "{message:?}");
        }
    }
    let is_unchanged = leaf == LEAF && intermediate == INTERMEDIATE;
    let chain = [leaf.into(), intermediate.into()];
    if let Some(holder) = certified(&chain[0]) {
        assert!(holder.subject.len() <= 8 << 10 && !holder.subject.contains('\0'));
        assert!(holder.common_name.is_none_or(|name| !name.is_empty()));
    }
    valid_until(&chain);
    assert_eq!(SERVER.verify_client(&chain, UNIX_EPOCH + YEAR_2040).is_ok(), is_unchanged, "{input:?}");
    is_unchanged
}

fn load(store: &[u8], crl: Option<&[u8]>) -> Result<ServerContext, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    };
    let (store, crl) = (write("store.jks", store), crl.map(|crl| write("crl.der", crl)));
    let identity = Identity { cert: store.clone(), key: store.clone(), password: Some(Secret::Given("sample".into())) };
    let settings = ServerTls { identity, client_auth: ClientAuth::Required(store), crl };
    ServerContext::load(&settings).map_err(|error| error.to_string())
}
