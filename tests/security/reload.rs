//! Certificates, keys and CA files change under a running kafgate.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use kafgate::config::{ClientAuth, Identity, Secret, ServerTls};
use kafgate::net::tls::ServerContext;

use crate::client_leg::Terminating;
use crate::folder::{Folder, PASSWORD};
use crate::pki::{Ca, handshake};
use crate::refusal::assert_refused;
use crate::support::{Cluster, Setup, StopOnDrop, assert_says, eventually};

/// Publishes a pair as Kubernetes does: in a new folder, to which one symlink is then swapped.
fn publish(folder: &Folder, cert: &str, key: &str) {
    let version = format!("version-{}", fastrand::u64(..));
    fs::create_dir(folder.path(&version)).unwrap();
    folder.write(&format!("{version}/tls.crt"), cert);
    folder.write(&format!("{version}/tls.key"), key);
    symlink(version, folder.path("next")).unwrap();
    fs::rename(folder.path("next"), folder.path("data")).unwrap();
}

#[test]
fn a_pair_swapped_by_symlink_under_load_is_used_and_a_half_written_one_is_not() {
    let (cluster, folder, old_ca, new_ca) = (Cluster::start(&[1]), Folder::new(), Ca::new(), Ca::new());
    let (old, new) = (old_ca.issue(&["kafka.test"]), new_ca.issue(&["kafka.test"]));
    publish(&folder, &old.pem, &old.key);
    let (cert, key) = (folder.path("data/tls.crt"), folder.path("data/tls.key"));
    let settings = format!("[cluster]\nadvertise = 'kafka.test'\ntls = {{ cert = {cert:?}, key = {key:?} }}");
    let kafgate = Setup::new(&cluster).with(settings).start();
    let connect = |ca: &Ca| kafgate.connect(1).with_tls(ca.client(), "kafka.test");
    cluster.stop_recording();
    let (mut live, stop) = (connect(&old_ca), AtomicBool::new(false));
    assert_eq!(live.broker_id(), 1);
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        scope.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                assert_eq!(live.try_echo(&[9; 20_000]).unwrap(), 1);
            }
        });
        publish(&folder, &new.pem[..new.pem.len() / 2], &new.key);
        kafgate.await_words(&["tls.crt is cut short"]);
        assert_eq!(connect(&old_ca).broker_id(), 1);

        publish(&folder, &new.pem, &new.key);
        kafgate.await_log("certificates reloaded");
        assert_eq!(connect(&new_ca).broker_id(), 1);
        assert_refused(connect(&old_ca));
    });
    assert_eq!(live.broker_id(), 1);
    assert_eq!(kafgate.stderr().matches("is cut short").count(), 1);
}

#[test]
fn a_client_of_a_removed_ca_is_cut_off_and_cannot_come_back_by_resuming() {
    let rig = Terminating::start(Folder::trust_clients);
    let old_client = rig.ca.client_as(&rig.ca.issue(&["app"]));
    let mut live = rig.connect(old_client.clone());
    assert_eq!(live.broker_id(), 1);

    let new_ca = Ca::new();
    rig.folder.trust_clients(&new_ca);
    rig.kafgate.await_log("certificates reloaded");
    assert_refused(rig.connect(old_client));
    assert_eq!(rig.cluster.sessions().len(), 1);
    assert_eq!(rig.connect(rig.ca.client_as(&new_ca.issue(&["app"]))).broker_id(), 1);
    live.await_close();
    rig.kafgate.await_close_reason("certificate_untrusted");
}

#[test]
fn the_broker_legs_ca_and_certificate_reload() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::new());
    let rotate = |ca: Ca| {
        cluster.require_tls(ca.issue_to_brokers(&cluster).watched_server(Some(&ca)).0);
        folder.trust_brokers(&ca) + &folder.show_brokers(&ca.issue(&["kafgate"]))
    };
    let kafgate = Setup::new(&cluster).with(rotate(Ca::new())).start();
    let mut live = kafgate.connect(1);
    assert_eq!(live.broker_id(), 1);

    rotate(Ca::new());
    kafgate.await_log("certificates reloaded");
    eventually("a new session passes", || kafgate.connect(1).try_broker_id() == Some(1));
    assert_eq!(live.broker_id(), 1);
}

#[test]
fn each_bad_change_is_reported_once_and_leaves_the_old_pair() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    let context = folder.load("cert.pem", "key.pem", None).unwrap();
    let assert_ignored = |message: &str| {
        assert_says(context.reload_if_changed(&BTreeSet::new()).unwrap().unwrap_err(), &[message]);
        assert_eq!(context.reload_if_changed(&BTreeSet::new()), None);
        handshake(ca.client(), context.config()).unwrap();
    };
    let expired = ca.issue_expired(&["kafka.test"]);
    folder.write("cert.pem", &expired.pem);
    assert_ignored("key.pem is not the key");
    folder.write("key.pem", &expired.key);
    assert_ignored("cert.pem holds a certificate that expired at 2020-01-02");
    fs::remove_file(folder.path("key.pem")).unwrap();
    assert_ignored("key.pem cannot be read");
}

#[test]
fn contents_decide_and_not_times() {
    let folder = Folder::with_pair(&Ca::new());
    let context = folder.load("cert.pem", "key.pem", None).unwrap();
    folder.run("cp key.pem copy; mv copy key.pem; touch -d tomorrow cert.pem; cp -p cert.pem stamp");
    assert_eq!(context.reload_if_changed(&BTreeSet::new()), None);

    let new = Ca::new().issue(&["other.test"]);
    folder.write("cert.pem", &new.pem);
    folder.write("key.pem", &new.key);
    folder.run("touch -r stamp cert.pem");
    assert_eq!(context.reload_if_changed(&BTreeSet::new()), Some(Ok(())));
    assert!(context.covers("other.test"));
}

#[test]
fn a_password_that_arrives_after_its_key_is_picked_up() {
    let folder = Folder::with_pair(&Ca::new());
    let password = Some(Secret::File { setting: "key_password_file", path: folder.write("password", "the old one") });
    let identity = Identity { password, ..folder.identity("cert.pem", "key.pem", None) };
    let context = ServerContext::load(&ServerTls { identity, client_auth: ClientAuth::Off, crl: None }).unwrap();
    folder.run("openssl pkcs8 -topk8 -in key.pem -passout env:PW -out locked; mv locked key.pem");
    assert!(context.reload_if_changed(&BTreeSet::new()).unwrap().is_err());
    folder.write("password", PASSWORD);
    assert_eq!(context.reload_if_changed(&BTreeSet::new()), Some(Ok(())));
}
