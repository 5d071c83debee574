//! TLS 1.3 records with AES-256-GCM (RFC 8446, section 5), sealed and opened in place.

use rustls::ConnectionTrafficSecrets;

use crate::Result;

pub const HEADER: usize = 5;
const TAG: usize = 16;
/// The header, the content's type and the tag.
pub const OVERHEAD: usize = HEADER + 1 + TAG;
pub const MOST_CONTENT: usize = 1 << 14;

pub const ALERT: u8 = 21;
pub const DATA: u8 = 23;

/// The length of the first record, if all of it is there.
pub fn first_record(bytes: &[u8]) -> Option<usize> {
    let [.., high, low] = *bytes.first_chunk::<HEADER>()?;
    Some(HEADER + usize::from(u16::from_be_bytes([high, low]))).filter(|&length| length <= bytes.len())
}

/// For one direction of one connection.
pub struct Key {
    cipher: Cipher,
    iv: [u8; 12],
    sequence: u64,
    /// Of the last record that was opened. Java pads every record by the same 16 bytes, and the others pad none.
    padding: usize,
}

enum Cipher {
    Ring(Box<ring::aead::LessSafeKey>),
    AwsLc(aws_lc_rs::aead::LessSafeKey),
}

/// The two libraries have the same interface, in types of their own.
macro_rules! with_either {
    ($cipher:expr, |$key:ident, $aead:ident| $body:expr) => {
        match $cipher {
            Cipher::Ring($key) => {
                use ring::aead as $aead;
                $body.ok()
            }
            Cipher::AwsLc($key) => {
                use aws_lc_rs::aead as $aead;
                $body.ok()
            }
        }
    };
}

impl Cipher {
    /// AWS-LC is the quicker with AVX-512 and VAES, and ring elsewhere.
    fn quickest(key: &[u8]) -> Option<Self> {
        let has_wide_aes = std::cfg_select! {
            target_arch = "x86_64" => { is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("vaes") }
            _ => { false }
        };
        Some(if has_wide_aes {
            use aws_lc_rs::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
            Self::AwsLc(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).ok()?))
        } else {
            use ring::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
            Self::Ring(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).ok()?).into())
        })
    }
}

impl Key {
    pub(super) fn new((sequence, secrets): (u64, ConnectionTrafficSecrets)) -> Result<Self> {
        let ConnectionTrafficSecrets::Aes256Gcm { key, iv } = secrets else {
            return Err("the cipher is not AES-256-GCM".into());
        };
        let cipher = Cipher::quickest(key.as_ref()).ok_or("the key has the wrong length")?;
        Ok(Self { cipher, iv: iv.as_ref().try_into()?, sequence, padding: 0 })
    }

    /// `record` has its content at [`HEADER`], and is [`OVERHEAD`] longer than that.
    pub fn seal(&mut self, kind: u8, record: &mut [u8]) -> Result<()> {
        let [high, low] = u16::try_from(record.len() - HEADER)?.to_be_bytes();
        let (header, nonce) = ([DATA, 3, 3, high, low], self.next_nonce());
        record[..HEADER].copy_from_slice(&header);
        let tag_at = record.len() - TAG;
        record[tag_at - 1] = kind;
        let (body, tag) = record[HEADER..].split_at_mut(tag_at - HEADER);
        let sealed = with_either!(&self.cipher, |key, aead| key
            .seal_in_place_separate_tag(aead::Nonce::assume_unique_for_key(nonce), aead::Aad::from(header), body)
            .map(|made| tag.copy_from_slice(made.as_ref())));
        Ok(sealed.ok_or("a record cannot be sealed")?)
    }

    /// Returns the type and the content.
    pub fn open<'a>(&mut self, record: &'a mut [u8]) -> Result<(u8, &'a [u8])> {
        let ((header, body), nonce) = (record.split_at_mut(HEADER), self.next_nonce());
        let opened = with_either!(&self.cipher, |key, aead| key.open_in_place(
            aead::Nonce::assume_unique_for_key(nonce),
            aead::Aad::from(&*header),
            body
        ));
        let padded = opened.ok_or("a TLS record does not decrypt")?;
        let kind_at = padded.iter().rposition(|&byte| byte != 0).ok_or("a TLS record has no type")?;
        self.padding = padded.len() - kind_at - 1;
        Ok((padded[kind_at], &padded[..kind_at]))
    }

    /// How much content a record of this length holds, if it is padded like the last.
    pub fn content_length(&self, record_length: usize) -> usize {
        record_length.saturating_sub(OVERHEAD + self.padding)
    }

    /// Passes over one record. If one was lost or added, the next that is opened does not decrypt.
    pub fn skip(&mut self) {
        self.sequence += 1;
    }

    fn next_nonce(&mut self) -> [u8; 12] {
        let mut nonce = self.iv;
        nonce[4..].iter_mut().zip(self.sequence.to_be_bytes()).for_each(|(byte, count)| *byte ^= count);
        self.sequence += 1;
        nonce
    }
}
