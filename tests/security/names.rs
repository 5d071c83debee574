//! A certificate that clients accept never gives way to one that they would not.

use crate::folder::Folder;
use crate::pki::{Ca, Leaf};
use crate::sni::by_name;
use crate::support::http::get;
use crate::support::{Cluster, Kafgate, Setup, assert_says, eventually};

struct Serving {
    _cluster: Cluster,
    ca: Ca,
    folder: Folder,
    kafgate: Kafgate,
}

impl Serving {
    /// Clients dial `kafka.a.test`, `kafka-1.a.test` and `kafka-2.a.test`.
    fn start(hosts: &[&str]) -> Self {
        let (cluster, ca, folder) = (Cluster::start(&[1, 2]), Ca::new(), Folder::new());
        let file = folder.write("pair.pem", ca.issue(hosts).with_key());
        let kafgate = by_name(&cluster, "a.test").with_admin().with(format!("cluster.tls.cert = {file:?}")).start();
        eventually("the brokers are known", || get(kafgate.admin(), "/status").body.contains("kafka-2.a.test"));
        Self { _cluster: cluster, ca, folder, kafgate }
    }

    fn replace(&self, leaf: &Leaf) {
        self.folder.write("pair.pem", leaf.with_key());
    }

    fn reload(&self, settings: &str) -> serde_json::Value {
        self.kafgate.reload(&Setup::clone(&self.kafgate).with(settings).toml())
    }

    #[track_caller]
    fn assert_serves(&self, name: &str, refused: u8) {
        assert_eq!(self.kafgate.connect_bootstrap().with_tls(self.ca.client(), name).broker_id(), 2);
        let gauge = format!("kafgate_certificate_refused{{cluster=\"main\",leg=\"client\"}} {refused}\n");
        assert_says(get(self.kafgate.admin(), "/metrics").body, &[&gauge]);
    }
}

#[test]
fn a_file_that_lacks_the_bootstrap_name_or_a_brokers_is_refused_until_it_is_put_right() {
    let rig = Serving::start(&["*.a.test"]);
    for (hosts, missing) in [
        (["kafka-1.a.test", "kafka-2.a.test"], "does not cover kafka.a.test"),
        (["kafka.a.test", "kafka-1.a.test"], "does not cover kafka-2.a.test"),
    ] {
        rig.replace(&rig.ca.issue(&hosts));
        rig.kafgate.await_words(&["certificates not reloaded", "pair.pem", missing]);
        rig.assert_serves("kafka-2.a.test", 1);
    }
    rig.replace(&rig.ca.issue(&["kafka.a.test", "kafka-1.a.test", "kafka-2.a.test"]));
    rig.kafgate.await_log("certificates reloaded");
    rig.assert_serves("kafka-2.a.test", 0);
}

#[test]
fn a_reload_does_not_bring_in_what_was_refused() {
    let rig = Serving::start(&["*.a.test"]);
    for (leaf, why) in
        [(rig.ca.issue(&["*.b.test"]), "does not cover"), (rig.ca.issue_expired(&["*.a.test"]), "expired")]
    {
        rig.replace(&leaf);
        rig.kafgate.await_words(&["certificates not reloaded", why]);
        for settings in ["", "cluster.name = 'renamed'"] {
            assert_says(rig.reload(settings), &["reload refused", why]);
        }
        rig.assert_serves("kafka-2.a.test", 1);
    }
}

#[test]
fn a_reload_may_change_the_names_and_the_certificate_together() {
    let rig = Serving::start(&["*.a.test"]);
    rig.replace(&rig.ca.issue(&["*.b.test"]));
    rig.kafgate.await_log("certificates not reloaded");
    let moved = "cluster = { advertise = 'kafka-{id}.b.test', advertise_bootstrap = 'kafka.b.test:443' }";
    assert_eq!(rig.reload(moved)["message"], "reloaded");
    rig.assert_serves("kafka-2.b.test", 0);
}

#[test]
fn a_certificate_that_never_covered_the_names_can_be_replaced_by_any() {
    let rig = Serving::start(&["old.internal"]);
    rig.replace(&rig.ca.issue(&["new.internal"]));
    rig.kafgate.await_log("certificates reloaded");
    rig.replace(&rig.ca.issue(&["newer.internal"]));
    assert_eq!(rig.reload("")["message"], "reloaded");
}
