//! Why a certificate, key or CA file cannot be used, and the command that fixes it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::shell;

/// The password that the settings give, or why there is none. Only an encrypted file asks for it.
pub(super) type Password = Result<String, Fault>;

/// Names a file, what it is, and the fix. It never holds the file's contents or a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFileError {
    file: PathBuf,
    fault: Fault,
}

/// Each message continues a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is not a file name; save it in a file, and name that")]
    Pasted,
    #[error("is empty")]
    Empty,
    #[error("is cut short or damaged: a PEM block has no END line, or is not base64")]
    BrokenPem,
    #[error("is not PEM, DER, PKCS#12 or JKS, or is cut short")]
    UnknownFormat,
    #[error("is UTF-16 text, and PEM is ASCII. Convert it")]
    Utf16,
    #[error("is a Java key store (JKS) that is cut short or damaged. To see what Java makes of it")]
    BrokenJavaStore,
    #[error("is a JCEKS store with a secret key in it, which only Java reads. Convert it to PKCS#12")]
    SecretKeyEntry,
    #[error("is a Java key store whose {of} password is not the one that was given")]
    WrongJavaPassword { of: &'static str },
    #[error("has no certificate that is marked as trusted, so Java trusts none of them. Import the CA with keytool")]
    NoTrustedEntry,
    #[error("is a directory in which no certificate is named by its hash. Add those names")]
    NotRehashed,
    #[error("holds no revocation list, or a damaged one. To see what it holds")]
    NoCrl,
    #[error("has no revocation list from {0}, which is in `client_ca`; add that CA's list, even if it is empty")]
    CaWithoutCrl(String),
    #[error(
        "has a revocation list from {0} that the CA of that name in `client_ca` has not signed, or only with SHA-1"
    )]
    CrlOfAnotherKey(String),
    #[error("has a delta or indirect revocation list from {0}; use that CA's full list")]
    PartialCrl(String),
    #[error("is a PKCS#7 bundle. Take out its certificates")]
    Pkcs7 { form: &'static str },
    #[error("is a PKCS#12 file that cannot be decoded ({0}). If it is whole, convert it to PEM")]
    UnsupportedPkcs12(String),
    #[error("holds a key in OpenSSL's old encrypted form (Proc-Type: 4,ENCRYPTED). Convert it to encrypted PKCS#8")]
    LegacyEncryption,
    #[error("holds a PKCS#8 key under an obsolete cipher, such as DES or RC4. Encrypt it again with AES")]
    ObsoleteCipher { form: &'static str },
    #[error("is encrypted; give its password with `key_password_file` or `key_password_env`")]
    NoPassword,
    #[error("is encrypted, and its password cannot be read: {0}")]
    UnreadablePassword(String),
    #[error(
        "is {what} that the given password does not open; fix `key_password_file` or `key_password_env`. To try a password"
    )]
    WrongPassword { what: &'static str, reader: &'static str },
    #[error("is a PKCS#12 trust store with another password, or none was given. Take out its certificates")]
    LockedTrustStore,
    #[error("holds {holds}, where a certificate should be")]
    NoCertificate { holds: &'static str },
    #[error("holds {holds}, where a private key should be")]
    NoKey { holds: &'static str },
    #[error("holds {0} private keys, so it is not clear which one to use; keep one")]
    SeveralKeys(usize),
    #[error("holds a damaged certificate")]
    BrokenCertificate,
    #[error(
        "holds {0}, which kafgate cannot sign with; it takes RSA of 2048 to 8192 bits, P-256, P-384, P-521 and Ed25519. Make a new key, and have your CA sign its request"
    )]
    UnsupportedKey(&'static str),
    #[error("is not the key of the certificate in {}. The right key prints the same public key as the certificate", cert.display())]
    KeyMismatch { cert: PathBuf },
    #[error("holds a certificate that expired at {}; renew it", humantime::format_rfc3339_seconds(*.0))]
    Expired(SystemTime),
    #[error(
        "holds a certificate for {covered}, which unlike the one in use does not cover {missing}; add that to its \
         names, or change `advertise` and reload"
    )]
    LacksHost { covered: String, missing: String },
    #[error("holds no CA certificate; install the ca-certificates package, or name your CA's file in `ca`")]
    NoSystemRoots,
}

impl Fault {
    pub(super) fn of(self, file: &Path) -> TlsFileError {
        if is_pasted(file) {
            return TlsFileError { file: "the PEM or base64 text in the settings".into(), fault: Self::Pasted };
        }
        TlsFileError { file: file.to_owned(), fault: self }
    }
}

/// Whether someone gave a key itself where its file's name belongs: as PEM, or as base64, which Kubernetes shows.
fn is_pasted(file: &Path) -> bool {
    /// An Ed25519 key in base64.
    const SHORTEST_KEY: usize = 64;
    let text = file.to_string_lossy();
    let base64_at_end = text.chars().rev().take_while(|&c| c.is_ascii_alphanumeric() || "+/= ".contains(c)).count();
    text.contains("-----BEGIN") || (base64_at_end >= SHORTEST_KEY && file.symlink_metadata().is_err())
}

/// What a fault means for a client that has the same files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileTrouble {
    /// The client may well read it.
    OwnLimit,
    Password,
    /// The store opens, and has no key with its certificate.
    NoPair,
    Other,
}

impl TlsFileError {
    pub fn trouble(&self) -> FileTrouble {
        use Fault::*;
        match self.fault {
            SecretKeyEntry | LegacyEncryption | ObsoleteCipher { .. } | UnsupportedKey(_) | NoSystemRoots => {
                FileTrouble::OwnLimit
            }
            NoPassword | WrongPassword { .. } | WrongJavaPassword { .. } | LockedTrustStore => FileTrouble::Password,
            NoKey { .. } | KeyMismatch { .. } => FileTrouble::NoPair,
            _ => FileTrouble::Other,
        }
    }

    /// The shell command that ends the message, if there is one.
    pub fn command(&self) -> Option<String> {
        let file = shell::word(self.file.display());
        // The suffix is added, so that no command overwrites its own input.
        let output = |suffix: &str| shell::word(self.file.with_added_extension(suffix).display());
        Some(match &self.fault {
            Fault::Utf16 => format!("iconv -f UTF-16 -t UTF-8 {file} > {}", output("utf8")),
            Fault::BrokenJavaStore => format!("keytool -list -keystore {file}"),
            Fault::SecretKeyEntry => format!(
                "keytool -importkeystore -srckeystore {file} -srcstoretype JCEKS -destkeystore {} -deststoretype PKCS12",
                output("p12")
            ),
            Fault::NoTrustedEntry => format!("keytool -importcert -file CA.pem -keystore {file}"),
            Fault::NotRehashed => format!("openssl rehash {file}"),
            Fault::NoCrl => format!("openssl storeutl -noout {file}"),
            Fault::Pkcs7 { form } => {
                format!("openssl pkcs7 -print_certs -inform {form} -in {file} -out {}", output("pem"))
            }
            Fault::UnsupportedPkcs12(_) => format!("openssl pkcs12 -legacy -aes256 -in {file} -out {}", output("pem")),
            Fault::LockedTrustStore => format!("openssl pkcs12 -legacy -nokeys -in {file} -out {}", output("pem")),
            Fault::LegacyEncryption => format!("openssl pkcs8 -topk8 -v2 aes-256-cbc -in {file} -out {}", output("p8")),
            Fault::ObsoleteCipher { form } => format!(
                "openssl pkcs8 -provider legacy -provider default -topk8 -v2 aes-256-cbc -inform {form} -in {file} -out {}",
                output("p8")
            ),
            Fault::WrongPassword { reader, .. } => format!("openssl {reader} -noout -in {file}"),
            Fault::UnsupportedKey(_) => format!(
                "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=HOST \
                 -addext subjectAltName=DNS:HOST -keyout {} -out {}",
                output("new"),
                output("csr")
            ),
            Fault::KeyMismatch { cert } => {
                format!(
                    "openssl pkey -pubout -in {file}; openssl x509 -pubkey -noout -in {}",
                    shell::word(cert.display())
                )
            }
            _ => return None,
        })
    }
}

impl fmt::Display for TlsFileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.file.display(), self.fault)?;
        self.command().map_or(Ok(()), |command| write!(f, ": {command}"))
    }
}

impl std::error::Error for TlsFileError {}
