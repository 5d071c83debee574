//! A client is cut off when its certificate is revoked or expires, or its CA is removed.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use humantime::parse_rfc3339;
use kafgate::net::tls::{Distrust, ServerContext, valid_until};

use crate::certificate_kinds::issued;
use crate::client_leg::Terminating;
use crate::folder::Folder;
use crate::pki::{Ca, chain};
use crate::refusal::{assert_refused, check};
use crate::support::http::get;
use crate::support::{Cluster, Setup, assert_says};

fn verdict(server: &ServerContext, pem: &str) -> Result<(), Distrust> {
    server.verify_client(&chain(pem), SystemTime::now()).map(drop)
}

fn trusting(cas: &str, crl: &str) -> ServerContext {
    let folder = Folder::with_pair(&Ca::new());
    folder.write("cas", cas);
    folder.write("crl", crl);
    folder.load_for_clients("cas", Some("crl")).unwrap()
}

#[test]
fn a_revoked_client_is_cut_off_and_no_other() {
    let rig = Terminating::start(|folder, ca| {
        folder.trust_clients(ca) + &folder.setting("cluster.tls.crl", ca.revoking(&[], 2099))
    });
    let [leaked, kept] = [(); 2].map(|()| rig.ca.issue(&["app"]));
    let [mut of_leaked, mut of_kept] = [&leaked, &kept].map(|leaf| rig.connect(rig.ca.client_as(leaf)));
    assert_eq!([of_leaked.broker_id(), of_kept.broker_id()], [1, 1]);

    rig.folder.write("cluster.tls.crl", rig.ca.revoking(&[&leaked.pem], 2099));
    of_leaked.await_close();
    rig.kafgate.await_close_reason("certificate_revoked");
    assert_refused(rig.connect(rig.ca.client_as(&leaked)));
    rig.kafgate.await_words(&["client's certificate is revoked in `crl`", "its subject is CN=kafka.test"]);
    assert_eq!(of_kept.broker_id(), 1);
}

#[test]
fn a_list_that_is_out_of_date_stays_in_force_and_shows_in_a_gauge() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    let leaked = ca.issue(&["app"]);
    let tls = folder.serve(&ca.issue(&["kafka.test"])) + &folder.trust_clients(&ca);
    let tls = tls + &folder.setting("cluster.tls.crl", ca.revoking(&[&leaked.pem], 2020));
    let kafgate = Setup::new(&cluster).with("cluster.advertise = 'kafka.test'").with(tls).with_admin().start();
    kafgate.await_log("revocation list is out of date");
    assert_says(
        get(kafgate.admin(), "/metrics").body,
        &["kafgate_crl_expiry_timestamp_seconds{cluster=\"main\"} 1577836800"],
    );
    assert_refused(kafgate.connect(1).with_tls(ca.client_as(&leaked), "kafka.test"));
    assert_eq!(kafgate.connect(1).with_tls(ca.client_as(&ca.issue(&["app"])), "kafka.test").broker_id(), 1);
}

#[test]
fn every_list_of_a_file_counts_for_its_own_ca() {
    let (one, other) = (Ca::new(), Ca::new());
    let [early, late, kept, foreign] = [&one, &one, &one, &other].map(|ca| ca.issue(&["app"]).pem);
    let lists = one.revoking(&[&early, &foreign], 2020) + &other.revoking(&[], 2098) + &one.revoking(&[&late], 2099);
    let server = trusting(&(one.pem.clone() + &other.pem), &lists);
    let verdicts = [&early, &late, &kept, &foreign].map(|pem| verdict(&server, pem));
    assert_eq!(verdicts, [Err(Distrust::Revoked), Err(Distrust::Revoked), Ok(()), Ok(())]);
    assert_eq!(server.crl_expires_at(), parse_rfc3339("2098-01-01T00:00:00Z").ok());
}

#[test]
fn an_intermediate_needs_a_list_and_can_be_revoked_wherever_it_is_kept() {
    let root = Ca::new();
    let middle = Ca::under(Some(&root));
    let leaf = middle.issue(&["app"]).pem;
    let (sent, its_list) = (leaf.clone() + &middle.pem, middle.revoking(&[], 2099));
    let (none_revoked, revoked) = (root.revoking(&[], 2099), root.revoking(&[&middle.pem], 2099) + &its_list);
    assert_eq!(verdict(&trusting(&root.pem, &none_revoked), &sent), Err(Distrust::Untrusted));
    assert_eq!(verdict(&trusting(&root.pem, &(none_revoked + &its_list)), &sent), Ok(()));
    assert_eq!(verdict(&trusting(&root.pem, &revoked), &sent), Err(Distrust::Revoked));
    assert_eq!(verdict(&trusting(&(root.pem.clone() + &middle.pem), &revoked), &leaf), Err(Distrust::Revoked));
    assert_eq!(verdict(&trusting(&leaf, &middle.revoking(&[&leaf], 2099)), &leaf), Err(Distrust::Revoked));
}

#[test]
fn openssls_lists_are_read_as_pem_and_der_and_bad_ones_are_named() {
    let folder = issued(
        "issue leaf root /CN=app; issue twin twin /CN=root $CA; issue other other /O=Example/CN=other $CA
         as() { ca=$1; shift; openssl ca -config ca.cnf -cert $ca.pem -keyfile $ca.key \"$@\"; }
         as root -revoke leaf.pem; as root -gencrl -out crl.pem; as twin -gencrl -out twin.crl
         openssl crl -in crl.pem -outform DER -out crl.der; head -c 100 crl.der > cut.der
         printf '[delta]\\n2.5.29.27=critical,ASN1:INTEGER:1\\n' >> ca.cnf; as root -gencrl -crlexts delta -out delta.crl
         cat root.pem other.pem > both.pem",
    );
    for crl in ["crl.pem", "crl.der"] {
        let server = folder.load_for_clients("root.pem", Some(crl)).unwrap();
        assert_eq!(verdict(&server, &folder.read("leaf.pem")), Err(Distrust::Revoked));
    }
    for (ca, crl, message) in [
        ("both.pem", "crl.pem", "crl.pem has no revocation list from CN=other,O=Example"),
        ("root.pem", "twin.crl", "twin.crl has a revocation list from CN=root that the CA of that name"),
        ("root.pem", "delta.crl", "delta.crl has a delta"),
        ("root.pem", "root.pem", "root.pem holds no revocation list"),
        ("root.pem", "cut.der", "cut.der holds no revocation list, or a damaged one"),
    ] {
        assert_says(folder.load_for_clients(ca, Some(crl)).unwrap_err(), &[message]);
    }
}

#[test]
fn a_list_without_a_ca_is_a_config_error() {
    let (ca, folder) = (Ca::new(), Folder::new());
    let tls = folder.serve(&ca.issue(&["kafka.test"])) + &folder.setting("cluster.tls.crl", ca.revoking(&[], 2099));
    let (passed, printed) = check(&Setup::new(&Cluster::start(&[1])).with(tls), &[]);
    assert!(!passed);
    assert_says(printed, &["client_ca"]);
}

#[test]
fn a_path_ends_with_its_first_certificate_and_a_stray_one_does_not_count() {
    let folder = issued(
        "UNTIL=20500101000000Z issue mid root /CN=mid $CA; issue leaf mid /CN=app; UNTIL=$PAST issue stray root /CN=stray $CA",
    );
    let server = folder.load_for_clients("root.pem", None).unwrap();
    let sent = chain(&["leaf.pem", "stray.pem", "mid.pem"].map(|name| folder.read(name)).concat());
    let end = parse_rfc3339("2050-01-01T00:00:01Z").unwrap();
    assert_eq!(valid_until(&sent), parse_rfc3339("2021-01-01T00:00:01Z").ok());
    assert_eq!(server.verify_client(&sent, end - Duration::from_millis(1)), Ok(end));
    assert_eq!(server.verify_client(&sent, end), Err(Distrust::Expired));
    assert_eq!(server.verify_client(&[], end), Err(Distrust::Untrusted));
}

#[test]
fn the_trust_id_changes_with_the_cas_and_lists_and_not_with_kafgates_certificate() {
    let ca = Ca::new();
    let (folder, client) = (Folder::with_pair(&ca), ca.issue(&["app"]).pem);
    folder.write("crl", ca.revoking(&[], 2099));
    let server = folder.load_for_clients("CA.pem", Some("crl")).unwrap();
    let changes_id = |files: &[(&str, String)]| {
        let before = server.trust_id();
        files.iter().for_each(|(name, text)| drop(folder.write(name, text)));
        assert_eq!(server.reload_if_changed(&BTreeSet::new()), Some(Ok(())));
        server.trust_id() != before
    };
    let (renewed, other) = (ca.issue(&["kafka.test"]), Ca::new());
    assert!(!changes_id(&[("cert.pem", renewed.pem), ("key.pem", renewed.key)]));
    assert!(changes_id(&[("crl", ca.revoking(&[], 2098) + &other.revoking(&[], 2098))]));
    assert_eq!(verdict(&server, &client), Ok(()));
    assert!(changes_id(&[("CA.pem", other.pem)]));
    assert_eq!(verdict(&server, &client), Err(Distrust::Untrusted));
}

#[test]
fn a_revocation_does_not_wait_on_a_fault_in_another_file() {
    let (ca, other) = (Ca::new(), Ca::new());
    let (folder, [first, second, third]) = (Folder::with_pair(&ca), [(); 3].map(|()| ca.issue(&["app"]).pem));
    let cas = folder.write("cas", ca.pem.clone() + &other.pem);
    folder.write("crl", ca.revoking(&[], 2099) + &other.revoking(&[], 2099));
    let server = folder.load_for_clients("cas", Some("crl")).unwrap();
    let verdicts_under = |lists: String| {
        folder.write("crl", lists);
        assert!(server.reload_if_changed(&BTreeSet::new()).unwrap().is_err() && server.has_refused_files());
        [&first, &second, &third].map(|pem| verdict(&server, pem).is_ok())
    };
    folder.write("key.pem", "half written");
    std::fs::remove_file(cas).unwrap();
    assert_eq!(verdicts_under(ca.revoking(&[&first], 2099) + &other.revoking(&[], 2099)), [false, true, true]);
    folder.write("cas", &ca.pem);
    assert_eq!(verdicts_under(ca.revoking(&[&first, &second], 2099)), [false, false, true]);
    assert_eq!(verdicts_under("no list".to_owned()), [false, false, true]);
}
