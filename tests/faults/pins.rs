//! The pin that the log offers for a broker without a port.

use crate::endpoints::assert_each_endpoint_reaches_its_broker;
use crate::support::{Cluster, Kafgate, Node, Setup};

fn paste_the_pin(kafgate: &Kafgate, setup: &Setup) {
    let line = kafgate.await_log("port conflict");
    let (_, pin) = line["detail"].as_str().unwrap().split_once("under [[cluster]]: ").unwrap();
    let outcome = kafgate.reload(&setup.toml().replace("[[cluster]]", &format!("[[cluster]]\n{pin}")));
    assert_eq!(outcome["message"], "reloaded", "{outcome}");
}

#[test]
fn the_pin_in_the_log_works_as_it_is_written() {
    for ports in ["17100-17109", "17100-17100"] {
        let cluster = Cluster::start(&[2, 12]);
        let setup = Setup::new(&cluster).with(format!("cluster.broker_ports = '{ports}'"));
        let kafgate = setup.start();
        paste_the_pin(&kafgate, &setup);
        assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
    }
}

#[test]
fn the_pin_in_the_log_keeps_the_advertised_host_and_ports() {
    let cluster = Cluster::start(&[2, 12]);
    let setup =
        Setup::new(&cluster).with("[cluster]\nadvertise = 'kafka.example.com'\nadvertise_ports = '31000-31009'");
    let kafgate = setup.start();
    paste_the_pin(&kafgate, &setup);
    assert_eq!(kafgate.connect_bootstrap().endpoints()[&12], Node::new("kafka.example.com", 31009));
}

#[test]
fn a_failed_dial_names_its_broker() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).start();
    cluster.broker(2).stop();
    assert_eq!(kafgate.connect(2).try_broker_id(), None);
    assert_eq!(kafgate.await_close_reason("dial_failed")["broker"], 2);
}
