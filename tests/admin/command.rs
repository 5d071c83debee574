//! `kafgate status`.

use serde_json::Value;

use crate::http::{column, command, session, start};
use crate::support::{Cluster, Setup, own_ip};

fn has_line(text: &str, words: &[&str]) -> bool {
    text.lines().any(|line| words.iter().all(|word| line.contains(word)))
}

#[test]
fn it_prints_routes_and_sessions() {
    let (cluster, kafgate) = start(&[1, 2]);
    let client = session("127.0.0.7", kafgate.endpoint(2), "billing", "librdkafka");
    let text = command(kafgate.admin(), &[], &[]).stdout;
    assert!(has_line(&text, &["is ready", "1 of"]), "{text}");
    assert!(has_line(&text, &[&kafgate.endpoint(1).to_string(), &cluster.broker(1).addr.to_string(), "up"]), "{text}");
    let (from, source) = (client.socket().local_addr().unwrap().to_string(), cluster.sessions()[0].peer.to_string());
    assert!(has_line(&text, &[&from, &source, "librdkafka 1.0", "billing"]), "{text}");
}

#[test]
fn its_filters_hold_in_json_too() {
    let (cluster, kafgate) = start(&[1, 2]);
    let _open = [
        session("127.0.0.7", kafgate.endpoint(1), "a&b =c", "java"),
        session("127.0.0.8", kafgate.endpoint(2), "d", "java"),
    ];
    let json = |filter: &[&str]| -> Value {
        serde_json::from_str(&command(kafgate.admin(), &[filter, &["--json"]].concat(), &[]).stdout).unwrap()
    };
    let port = cluster.broker(1).sessions()[0].peer.port().to_string();
    for filter in [["--broker", "1"], ["--client", "127.0.0.7"], ["--client-id", "&b ="], ["--upstream-port", &port]] {
        assert_eq!(column(&json(&filter)["sessions"], "client_id"), ["a&b =c"], "{filter:?}");
    }
    assert_eq!(column(&json(&["--broker", "2"])["clusters"][0]["brokers"], "id"), [2]);
    let slip = command(kafgate.admin(), &["--cluster", "mian"], &[]);
    assert!(slip.code == 2 && slip.stderr.contains("the clusters are main"), "{}", slip.stderr);
}

#[test]
fn for_one_client_it_lists_the_endpoints_not_reached() {
    let (_cluster, kafgate) = start(&[1, 2, 3]);
    let _open =
        [kafgate.bootstrap(), kafgate.endpoint(1), kafgate.endpoint(3)].map(|to| session("127.0.0.7", to, "a", "java"));
    let text = command(kafgate.admin(), &["--client", "127.0.0.7"], &[]).stdout;
    let (_, missed) = text.split_once("has not reached: 1 of 4").expect(&text);
    assert!(missed.contains(&kafgate.endpoint(2).to_string()) && missed.contains("firewall"), "{text}");
    assert!(!missed.contains(&kafgate.endpoint(1).to_string()), "{text}");
    assert!(
        command(kafgate.admin(), &["--client", "127.0.0.9"], &[]).stdout.contains("no connection from that address")
    );
}

#[test]
fn it_says_why_a_cluster_is_unreachable() {
    let cluster = Cluster::start(&[1]);
    cluster.broker(1).stop();
    let kafgate = Setup::new(&cluster).with_admin().listen();
    kafgate.await_log("cluster is unreachable");
    let text = command(kafgate.admin(), &[], &[]).stdout;
    assert!(text.contains("not ready") && text.contains("refused"), "{text}");
}

#[test]
fn a_wrong_address_gets_the_fix() {
    let (_cluster, kafgate) = start(&[1]);
    for wrong in [(own_ip(), 17180).into(), kafgate.bootstrap()] {
        let printed = command(wrong, &[], &[]);
        assert!(printed.code == 1 && printed.stderr.contains("--admin"), "{}", printed.stderr);
    }
}

#[test]
fn it_goes_past_a_proxy_in_the_environment() {
    let (_cluster, kafgate) = start(&[1]);
    let nobody = format!("http://{}:17180", own_ip());
    assert_eq!(command(kafgate.admin(), &[], &[("ALL_PROXY", &nobody), ("NO_PROXY", ""), ("no_proxy", "")]).code, 0);
}
