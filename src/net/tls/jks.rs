//! Java's own store formats, JKS and JCEKS. They differ only in how a key is encrypted.
//!
//! No length in the file is believed beyond the bytes that are there.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use md5::{Digest, Md5};
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Tag};
use pkcs8::{AlgorithmIdentifierRef, PrivateKeyInfoRef};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::der::{fields, items};
use super::error::Fault;

const SHA1_LENGTH: usize = 20;
const JKS_CIPHER: &str = "1.3.6.1.4.1.42.2.17.1.1";
const JCEKS_CIPHER: &str = "1.3.6.1.4.1.42.2.19.1";
/// Java's own limit. It writes 200,000.
const MOST_ROUNDS: u32 = 5_000_000;

pub(super) enum Entry<'a> {
    Key { encrypted: &'a [u8], chain: Vec<&'a [u8]> },
    Trusted(&'a [u8]),
}

pub(super) fn entries(store: &[u8]) -> Result<Vec<Entry<'_>>, Fault> {
    let mut rest = Rest(store);
    let (_magic, version, count) = (rest.number()?, rest.number()?, rest.number()?);
    if version != 2 {
        return Err(Fault::BrokenJavaStore);
    }
    let entries = (0..count).map(|_| rest.entry()).collect::<Result<_, _>>()?;
    if rest.0.len() == SHA1_LENGTH { Ok(entries) } else { Err(Fault::BrokenJavaStore) }
}

/// The store's password hides nothing. It only goes into the digest at the end.
pub(super) fn has_password(store: &[u8], password: &str) -> bool {
    let Some((body, stored)) = store.split_last_chunk::<SHA1_LENGTH>() else { return false };
    sha1(&[&utf16(password), b"Mighty Aphrodite", body]) == stored
}

/// A key entry's PKCS#8. `None` if the password is wrong or the entry is damaged.
pub(super) fn decrypt(encrypted: &[u8], password: &str) -> Option<Vec<u8>> {
    let [algorithm, data] = fields(encrypted)?[..] else { return None };
    let algorithm: AlgorithmIdentifierRef = algorithm.decode_as().ok()?;
    match algorithm.oid.to_string().as_str() {
        JKS_CIPHER => decrypt_jks(data.value(), &utf16(password)),
        JCEKS_CIPHER => decrypt_jceks(data.value(), algorithm.parameters?, password),
        _ => None,
    }
}

/// A salt, the key under a stream of chained digests, and a digest of the key.
fn decrypt_jks(data: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (salt, rest) = data.split_first_chunk::<SHA1_LENGTH>()?;
    let (hidden, check) = rest.split_last_chunk::<SHA1_LENGTH>()?;
    let stream = std::iter::successors(Some(salt.to_vec()), |last| Some(sha1(&[password, last]))).skip(1).flatten();
    let key: Vec<u8> = hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    (sha1(&[password, &key]) == check).then_some(key)
}

/// PBEWithMD5AndTripleDES: each half of the salt gives half of the cipher's key and IV.
fn decrypt_jceks(data: &[u8], parameters: AnyRef, password: &str) -> Option<Vec<u8>> {
    let [salt, rounds] = items(parameters, Tag::Sequence)?[..] else { return None };
    let rounds = rounds.decode_as::<u32>().ok().filter(|rounds| (1..=MOST_ROUNDS).contains(rounds))?;
    let halves = salt.value().chunks(4).take(2);
    let stretch = |half: &[u8]| {
        let round = |input: &[u8]| Md5::new().chain_update(input).chain_update(password).finalize();
        (1..rounds).fold(round(half), |last, _| round(&last))
    };
    let derived: Vec<u8> = halves.flat_map(stretch).collect();
    let (key, iv) = derived.split_at_checked(24)?;
    let clear =
        cbc::Decryptor::<des::TdesEde3>::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(data).ok()?;
    // One wrong password in 256 leaves good padding.
    PrivateKeyInfoRef::from_der(&clear).is_ok().then_some(clear)
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn sha1(parts: &[&[u8]]) -> Vec<u8> {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &parts.concat()).as_ref().to_vec()
}

struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn entry(&mut self) -> Result<Entry<'a>, Fault> {
        let (kind, _alias, _created) = (self.number()?, self.sized(2)?, self.take(8)?);
        match kind {
            1 => Ok(Entry::Key {
                encrypted: self.sized(4)?,
                chain: (0..self.number()?).map(|_| self.certificate()).collect::<Result<_, _>>()?,
            }),
            2 => self.certificate().map(Entry::Trusted),
            // A serialised Java object, whose end cannot be found without reading it.
            3 => Err(Fault::SecretKeyEntry),
            _ => Err(Fault::BrokenJavaStore),
        }
    }

    fn certificate(&mut self) -> Result<&'a [u8], Fault> {
        let _kind = self.sized(2)?;
        self.sized(4)
    }

    /// Bytes that follow their length, which takes `width` bytes.
    fn sized(&mut self, width: usize) -> Result<&'a [u8], Fault> {
        let length = self.unsigned(width)?;
        self.take(length)
    }

    fn number(&mut self) -> Result<usize, Fault> {
        self.unsigned(4)
    }

    fn unsigned(&mut self, width: usize) -> Result<usize, Fault> {
        Ok(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..length).ok_or(Fault::BrokenJavaStore)
    }
}
