//! The document at `/status`.

use serde_json::{Value, json};

use crate::http::{column, get, session, start, status};
use crate::support::{Cluster, Reply, Setup, eventually, produce, wait_for};

#[test]
fn a_session_shows_its_owner_its_broker_and_its_oldest_request() {
    let (cluster, kafgate) = start(&[1, 2]);
    let mut client = session("127.0.0.7", kafgate.endpoint(2), "billing", "librdkafka");
    cluster.on(|_, _| Reply::Nothing);
    client.send(9, &produce(1, vec![0; 1000]));
    client.send(9, &produce(1, vec![0; 1000]));
    let row = wait_for("both requests are in flight", || {
        Some(status(&kafgate, "")["sessions"][0].clone()).filter(|row| row["requests_in_flight"] == 2)
    });
    let expected = json!({
        "cluster": "main",
        "client": client.socket().local_addr().unwrap(),
        "client_id": "billing",
        "software": "librdkafka 1.0",
        "broker": 2,
        "via_bootstrap": false,
        "upstream_source": cluster.sessions()[0].peer,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key}");
    }
    assert_eq!(row["oldest_request"]["api"], "Produce");
    assert!(row["oldest_request"]["age_seconds"].as_f64() <= row["age_seconds"].as_f64());
    assert!(row["bytes_to_broker"].as_u64() > Some(1000) && row["bytes_to_client"].as_u64() > Some(0));
    drop(client);
    cluster.broker(2).close_sessions();
    eventually("the session leaves the table", || status(&kafgate, "")["sessions"] == json!([]));
}

#[test]
fn filters_choose_order_and_page_the_sessions() {
    let (cluster, kafgate) = start(&[1, 2]);
    let other = Cluster::start(&[1]);
    let second = Setup::new(&other);
    kafgate.reload(&Setup::clone(&kafgate).and_cluster("other", &second).toml());
    let clients = [
        session("127.0.0.8", kafgate.endpoint(2), "Orders-1", "java"),
        session("127.0.0.8", kafgate.endpoint(1), "audit", "a library with a long name"),
        session("127.0.0.7", second.endpoint(1), "orders-2", "sarama"),
    ];
    eventually("all bytes are counted", || {
        !column(&status(&kafgate, "")["sessions"], "bytes_to_client").contains(&0.into())
    });
    let by_port = format!("upstream_port={}&cluster=main", cluster.broker(2).sessions()[0].peer.port());
    let by_socket = format!("client={}", clients[1].socket().local_addr().unwrap());
    for (query, ids) in [
        ("", &["Orders-1", "audit", "orders-2"][..]),
        ("cluster=Other", &["orders-2"]),
        ("broker=1", &["audit", "orders-2"]),
        ("cluster=main&broker=1", &["audit"]),
        ("client=127.0.0.8", &["Orders-1", "audit"]),
        ("client=::ffff:127.0.0.7", &["orders-2"]),
        ("client_id=ORDERS", &["Orders-1", "orders-2"]),
        (&by_port, &["Orders-1"]),
        (&by_socket, &["audit"]),
        ("search=orders+JAVA", &["Orders-1"]),
        ("search=nobody", &[]),
        ("sort=client&limit=1", &["orders-2"]),
        ("sort=client_id", &["audit", "Orders-1", "orders-2"]),
        ("sort=bytes_to_broker&limit=1", &["audit"]),
        ("offset=1&limit=1", &["audit"]),
    ] {
        assert_eq!(column(&status(&kafgate, query)["sessions"], "client_id"), ids, "{query}");
    }
    let part = status(&kafgate, "broker=1&limit=1");
    assert_eq!((&part["open_sessions"], &part["matching_sessions"]), (&3.into(), &2.into()));
}

#[test]
fn a_bad_filter_gets_plain_words_and_does_not_pass_for_no_match() {
    let (_cluster, kafgate) = start(&[1]);
    for (query, words) in [
        ("cluster=mian", "the clusters are main"),
        ("client=app.example.com", "not an IP address"),
        ("usr", "there is no parameter \"usr\"; the parameters are cluster, user,"),
        ("user=a&user=b", "user is given more than once"),
        ("broker=one", "broker"),
        ("upstream_port=70000", "upstream_port"),
        ("sort=nope", "sort is \"nope\", and it must be one of age, client,"),
        ("limit=-1", "limit is \"-1\", and it must be a number"),
        ("reverse=%1b%ff", "reverse is \"\\u{1b}\u{fffd}\", and it must be true or false"),
    ] {
        let answer = get(kafgate.admin(), &format!("/status?{query}"));
        assert!(answer.code == 400 && answer.body.contains(words), "{answer:?}");
    }
}

#[test]
fn it_remembers_which_endpoints_a_client_has_reached() {
    let (_cluster, kafgate) = start(&[1, 2, 3]);
    session("127.0.0.7", kafgate.bootstrap(), "gone", "java");
    session("127.0.0.7", kafgate.endpoint(1), "gone", "java");
    let _open = [
        session("127.0.0.7", kafgate.endpoint(3), "a", "java"),
        session("127.0.0.8", kafgate.endpoint(2), "b", "java"),
    ];
    eventually("two sessions end", || status(&kafgate, "")["open_sessions"] == 2);
    let status = status(&kafgate, "client=127.0.0.7");
    assert_eq!(column(&status["reach"], "broker"), [Value::Null, 1.into(), 2.into(), 3.into()]);
    assert_eq!(column(&status["reach"], "reached"), [true, true, false, true]);
    let client =
        json!({ "address": "127.0.0.7", "sessions": 1, "client_ids": ["a"], "endpoints": [3], "unreached": [2] });
    assert_eq!(status["clusters"][0]["busiest_clients"][0], client);
}

#[test]
fn each_broker_has_a_state_and_a_cause() {
    let cluster = Cluster::start(&[1, 2, 3, 5, 11]);
    cluster.broker(2).stop();
    cluster.edit_map(|map| drop(map.nodes.insert(4, map.nodes[&3].clone())));
    let kafgate = Setup::new(&cluster).with_admin().with("cluster.discovery_interval = '100ms'").start();
    cluster.remove(5);
    let brokers = wait_for("the states settle", || {
        let brokers = status(&kafgate, "")["clusters"][0]["brokers"].clone();
        (column(&brokers, "state") == ["up", "down", "barred", "barred", "absent", "portless"]).then_some(brokers)
    });
    assert_eq!(brokers[0]["endpoint"], kafgate.endpoint(1).to_string());
    assert_eq!(brokers[0]["real"], cluster.broker(1).addr.to_string());
    let causes = ["refused", "broker 4", "broker 3", "no longer", "broker 1 has its port"];
    for (problem, words) in column(&brokers, "problem")[1..].iter().zip(causes) {
        assert!(problem.as_str().unwrap().contains(words), "{problem}");
    }
}
