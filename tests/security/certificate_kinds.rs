//! Kinds of certificate, and who accepts each from a broker.

use std::sync::LazyLock;

use crate::folder::Folder;
use crate::pki::{Ca, Leaf};

/// Who accepts it, the host that is dialled, words of kafgate's refusal, and a script. `K` is kafgate, `J` Java and
/// `O` OpenSSL, which librdkafka uses.
///
/// The script makes `leaf`. `ca.pem`, if it makes one, is trusted in place of `root.pem`, and `mid.pem` is sent along.
const KINDS: &[(&str, &str, &str, &str)] = &[
    ("KJO", HOST, "", "issue leaf root /CN=x $SAN"),
    // Versions and names.
    ("KJO", HOST, "", "issue leaf root /O=Example/CN=b1.kafka.test"),
    ("KJO", HOST, "", "issue leaf root /CN=B1.Kafka.Test basicConstraints=CA:FALSE"),
    ("KJO", HOST, "", "issue leaf root /CN=b1.kafka.test subjectAltName=IP:10.0.0.1,URI:spiffe://a/b"),
    ("KJO", "kafka", "", "issue leaf root /CN=kafka"),
    ("KJO", HOST, "", "issue leaf root '/CN=*.kafka.test'"),
    ("", HOST, "is for other.test, not", "issue leaf root /CN=b1.kafka.test subjectAltName=DNS:other.test"),
    ("", HOST, "is for other.test, not", "issue leaf root /CN=other.test"),
    ("", HOST, "names no host", "issue leaf root /O=Example"),
    ("KJO", HOST, "", "issue leaf root /CN=other.test/CN=b1.kafka.test"),
    ("O", HOST, "is for other.test, not", "issue leaf root /CN=b1.kafka.test/CN=other.test"),
    ("KJO", "10.0.0.1", "", "issue leaf root /CN=x subjectAltName=IP:10.0.0.1"),
    ("", "10.0.0.1", "an address counts only as an IP", "issue leaf root /CN=10.0.0.1"),
    ("", "10.0.0.1", "an address counts only as an IP", "issue leaf root /CN=x subjectAltName=DNS:10.0.0.1"),
    ("KJO", HOST, "", "issue leaf root /CN=x 'subjectAltName=DNS:b*.kafka.test'"),
    ("", "a.b1.kafka.test", "is for *.kafka.test", "issue leaf root /CN=x 'subjectAltName=DNS:*.kafka.test'"),
    ("J", "kafka.test", "is for *.test", "issue leaf root /CN=x 'subjectAltName=DNS:*.test'"),
    ("J", HOST, "is for b1.*.test", "issue leaf root /CN=x 'subjectAltName=DNS:b1.*.test'"),
    ("", "kafka", "is for *, not", "issue leaf root '/CN=*'"),
    ("KO", "b_1.kafka.test", "", "issue leaf root /CN=x subjectAltName=DNS:b_1.kafka.test"),
    // The certificate itself is trusted.
    ("KJO", HOST, "", "issue leaf leaf /CN=b1.kafka.test $CA; cp leaf.pem ca.pem"),
    ("KJO", HOST, "", "issue leaf leaf /CN=b1.kafka.test; cp leaf.pem ca.pem"),
    ("KJO", HOST, "", "issue leaf leaf /CN=x $SAN basicConstraints=CA:FALSE; cp leaf.pem ca.pem"),
    ("KJ", HOST, "", "issue leaf root /CN=x $SAN; cp leaf.pem ca.pem"),
    ("J", HOST, "expired at", "UNTIL=$PAST issue leaf leaf /CN=x $SAN; cp leaf.pem ca.pem"),
    ("J", HOST, "digitalSignature", "issue leaf leaf /CN=x $SAN $CA keyUsage=keyCertSign; cp leaf.pem ca.pem"),
    ("", HOST, "is for other.test", "issue leaf leaf /CN=other.test $CA; cp leaf.pem ca.pem"),
    ("", HOST, "trusted CA", "issue leaf leaf /CN=b1.kafka.test $CA"),
    ("", HOST, "trusted CA", "issue ca ca /CN=b1.kafka.test $CA; issue leaf leaf /CN=b1.kafka.test $CA"),
    // Issuers.
    ("KJO", HOST, "", "issue leaf root /CN=x $SAN $CA"),
    ("KJO", HOST, "", "issue ca ca /CN=ca; issue leaf ca /CN=b1.kafka.test"),
    ("KJO", HOST, "", "issue mid root /CN=mid $CA; issue leaf mid /CN=b1.kafka.test"),
    ("KJ", HOST, "", "issue ca root /CN=ca $CA; issue leaf ca /CN=x $SAN"),
    ("KJO", HOST, "", "issue ca root /CN=ca $CA; issue leaf ca /CN=x $SAN; cat root.pem >> ca.pem"),
    ("", HOST, "trusted CA", "issue mid root /CN=mid $CA; issue leaf mid /CN=x $SAN; rm mid.pem"),
    ("", HOST, "trusted CA", "issue mid mid /CN=root $CA; issue leaf mid /CN=b1.kafka.test"),
    ("", HOST, "not a CA's", "issue mid root /CN=mid; issue leaf mid /CN=x $SAN"),
    ("", HOST, "not a CA's", "issue mid root /CN=mid basicConstraints=CA:FALSE; issue leaf mid /CN=x $SAN"),
    ("", HOST, "not a CA's", "issue mid root /CN=mid $CA keyUsage=cRLSign; issue leaf mid /CN=x $SAN"),
    ("", HOST, "not a CA's", "issue ca ca /CN=ca basicConstraints=CA:FALSE; issue leaf ca /CN=x $SAN"),
    ("", HOST, "not a CA's", "issue ca ca /CN=ca subjectKeyIdentifier=hash; issue leaf ca /CN=x $SAN"),
    ("J", HOST, "not a CA's", "issue ca root /CN=ca; issue leaf ca /CN=x $SAN"),
    ("KO", HOST, "", "issue ca ca /CN=ca keyUsage=keyCertSign; issue leaf ca /CN=x $SAN"),
    ("KJ", HOST, "", "issue ca ca /CN=ca $CA,pathlen:0; issue mid ca /CN=mid $CA; issue leaf mid /CN=x $SAN"),
    (
        "",
        HOST,
        "pathlen",
        "issue a root /CN=a $CA,pathlen:0; issue mid a /CN=mid $CA; issue leaf mid /CN=x $SAN; cat a.pem >> mid.pem",
    ),
    // Dates.
    ("", HOST, "expired at 2021-01-01", "UNTIL=$PAST issue leaf root /CN=x $SAN"),
    ("", HOST, "not valid until 2098", "FROM=20980101000000Z issue leaf root /CN=x $SAN"),
    ("", HOST, "expired at", "UNTIL=$PAST issue mid root /CN=mid $CA; issue leaf mid /CN=x $SAN"),
    ("KJ", HOST, "", "UNTIL=$PAST issue ca ca /CN=ca $CA; issue leaf ca /CN=x $SAN"),
    // Purposes and extensions.
    ("", HOST, "extendedKeyUsage", "issue leaf root /CN=x $SAN extendedKeyUsage=codeSigning"),
    ("J", HOST, "extendedKeyUsage", "issue leaf root /CN=x $SAN extendedKeyUsage=anyExtendedKeyUsage"),
    (
        "J",
        HOST,
        "extendedKeyUsage",
        "issue mid root /CN=mid $CA extendedKeyUsage=codeSigning; issue leaf mid /CN=x $SAN",
    ),
    ("", HOST, "digitalSignature", "issue leaf root /CN=x $SAN keyUsage=nonRepudiation"),
    ("KO", HOST, "", "issue leaf root /CN=x $SAN keyUsage=keyAgreement"),
    ("", HOST, "critical extension", "issue leaf root /CN=x $SAN 1.2.3.4=critical,ASN1:NULL"),
    ("KJO", HOST, "", "issue mid root /CN=mid $CA $POLICY; issue leaf mid /CN=x $SAN $POLICY"),
    // Name constraints.
    ("KJO", HOST, "", "issue mid root /CN=mid $CA $ONLY:kafka.test; issue leaf mid /CN=b1.kafka.test"),
    ("", HOST, "name constraints", "issue mid root /CN=mid $CA $ONLY:other.test; issue leaf mid /CN=x $SAN"),
    ("", HOST, "name constraints", "issue mid root /CN=mid $CA $ONLY:other.test; issue leaf mid /CN=b1.kafka.test"),
    ("J", HOST, "name constraints", "issue ca ca /CN=ca $CA $ONLY:other.test; issue leaf ca /CN=x $SAN"),
    // Keys and digests.
    ("KJO", HOST, "", "KEY=$P521 issue leaf root /CN=x $SAN"),
    ("KJO", HOST, "", "KEY=$P521 issue ca ca /CN=ca $CA; issue leaf ca /CN=x $SAN"),
    ("KJO", HOST, "", "KEY=$P521 issue ca ca /CN=ca $CA; KEY=$P521 DIGEST=sha512 issue leaf ca /CN=b1.kafka.test"),
    ("KJO", HOST, "", "DIGEST=sha512 issue leaf root /CN=x $SAN"),
    ("KJO", HOST, "", "KEY=ed25519 issue leaf root /CN=b1.kafka.test"),
    ("KJO", HOST, "", "cp rsa.pem ca.pem; KEY=rsa:2048 issue leaf rsa /CN=b1.kafka.test"),
    ("J", HOST, "SHA-1", "cp rsa.pem ca.pem; DIGEST=sha1 issue leaf rsa /CN=x $SAN"),
    ("", HOST, "MD5", "cp rsa.pem ca.pem; DIGEST=md5 issue leaf rsa /CN=x $SAN"),
    ("J", HOST, "1024 bits", "KEY=rsa:1024 issue ca ca /CN=ca $CA; issue leaf ca /CN=x $SAN"),
    ("", HOST, "768 bits", "KEY=rsa:768 issue ca ca /CN=ca $CA; issue leaf ca /CN=x $SAN"),
];

const HOST: &str = "b1.kafka.test";

/// What every script may use. `set -f` keeps the shell from expanding a `*`.
const PRELUDE: &str = "set -f; . ./issue.sh
    SAN=subjectAltName=DNS:b1.kafka.test CA=basicConstraints=critical,CA:TRUE PAST=20210101000000Z
    P521='ec -pkeyopt ec_paramgen_curve:P-521' ONLY='nameConstraints=critical,permitted;DNS'
    POLICY=certificatePolicies=critical,1.2.3.4
    issue root root /CN=root $CA";

pub struct Kind {
    pub accepted_by: &'static str,
    pub host: &'static str,
    pub refusal: &'static str,
    pub script: &'static str,
    pub leaf: Leaf,
    /// The trusted certificates, as PEM.
    pub trusted: String,
}

/// Made once for all tests.
pub static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let mut script = "KEY=rsa:2048 issue rsa rsa /CN=rsa $CA\n".to_owned();
    for (number, (.., make)) in KINDS.iter().enumerate() {
        script += &format!(
            "cp root.pem ca.pem; : > mid.pem; {make}; touch mid.pem
             cat leaf.pem mid.pem > {number}.pem; mv leaf.key {number}.key; mv ca.pem {number}.ca\n"
        );
    }
    let folder = issued(&script);
    let kinds = KINDS.iter().enumerate().map(|(number, &(accepted_by, host, refusal, script))| {
        let read = |suffix: &str| folder.read(&format!("{number}.{suffix}"));
        Kind {
            accepted_by,
            host,
            refusal,
            script,
            leaf: Leaf { pem: read("pem"), key: read("key") },
            trusted: read("ca"),
        }
    });
    kinds.collect()
});

/// A [`Folder::with_pair`] in which the script has run.
pub fn issued(script: &str) -> Folder {
    let folder = Folder::with_pair(&Ca::new());
    folder.write("issue.sh", include_str!("issue.sh"));
    folder.run(&format!("{PRELUDE}\n{script}"));
    folder
}
