//! SIGHUP applies a changed config whole, or not at all.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, OnceLock, mpsc};

use crate::endpoints::assert_each_endpoint_reaches_its_broker;
use crate::held::Rebalance;
use crate::routes::quick;
use crate::support::{Broker, Client, Cluster, Kafgate, Node, PATIENCE, Reply, Setup, eventually, own_ip};

#[track_caller]
fn refusal(kafgate: &Kafgate, config: &str) -> String {
    let outcome = kafgate.reload(config);
    assert_eq!(outcome["message"], "reload refused", "{outcome}");
    outcome.to_string()
}

#[test]
fn a_cluster_is_added_and_removed_while_sessions_of_another_go_on() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[2]));
    let rebalance = Rebalance::begin(&cluster);
    let (setup, second) = (Setup::new(&cluster).with(crate::drain::PROMPT), Setup::new(&other));
    let kafgate = setup.start();
    let member = rebalance.join(kafgate.connect(1));

    kafgate.apply(&setup.clone().and_cluster("other", &second).toml());
    let mut guest = Client::connect(second.endpoint(2));
    assert_eq!(guest.broker_id(), 2);

    kafgate.apply(&setup.toml());
    assert!(!guest.await_close().reset);
    eventually("its ports are free", || TcpListener::bind(second.bootstrap()).is_ok());
    drop(guest);
    eventually("it is no longer polled", || other.broker(2).connections().iter().all(|connection| !connection.open));
    rebalance.end();
    assert_eq!(member.await_response().broker_id(), 1);
}

#[test]
fn a_removed_cluster_is_drained_and_loses_no_response() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[2]));
    let rebalance = Rebalance::begin(&other);
    let (setup, second) = (Setup::new(&cluster).with(crate::drain::PROMPT), Setup::new(&other));
    let kafgate = setup.clone().and_cluster("other", &second).start();
    let (member, mut idle) = (rebalance.join(Client::connect(second.endpoint(2))), Client::connect(second.endpoint(2)));
    assert_eq!(idle.broker_id(), 2);
    kafgate.apply(&setup.toml());
    idle.await_close();
    rebalance.end();
    member.await_response().await_close();
}

#[test]
fn a_pin_fixes_a_port_conflict_without_a_restart() {
    let cluster = Cluster::start(&[2, 12]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let mut session = kafgate.connect(2);
    assert!(session.endpoints()[&12].host.ends_with(".invalid"));
    let own = SocketAddr::new(setup.ip, 17200);
    kafgate.apply(&setup.with(format!("cluster.broker = [{{ id = 12, listen = '{own}' }}]")).toml());
    assert_eq!(session.endpoints()[&12], own.into());
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
}

#[test]
fn a_dial_override_fixes_an_unreachable_broker_without_a_restart() {
    let (cluster, inside) = (Cluster::start(&[1, 2]), SocketAddr::new(own_ip(), 17093));
    cluster.edit_map(|map| drop(map.nodes.insert(2, inside.into())));
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    assert_eq!(kafgate.connect(2).try_broker_id(), None);
    kafgate.apply(&setup.with(format!("cluster.dial = ['{inside}={}']", cluster.broker(2).addr)).toml());
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn a_new_advertised_host_shows_in_sessions_that_are_already_open() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let mut session = kafgate.connect(1);
    assert_eq!(session.endpoints(), kafgate.endpoints(&[1]));
    kafgate.apply(&setup.with("cluster.advertise = 'kafka.example.com'").toml());
    assert_eq!(session.endpoints()[&1], Node::new("kafka.example.com", 17101));
}

#[test]
fn changed_timeouts_and_limits_apply() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with("limits.sessions = 1");
    let kafgate = setup.start();
    let mut first = kafgate.connect(1);
    assert_eq!([first.try_broker_id(), kafgate.connect(1).try_broker_id()], [Some(1), None]);
    kafgate.apply(&setup.with("limits.sessions = 5\ncluster.idle_timeout = '500ms'").toml());
    let mut second = kafgate.connect(1);
    assert_eq!(second.broker_id(), 1);
    second.await_close();
    first.await_close();
}

#[test]
fn a_range_may_grow_when_no_broker_moves() {
    let cluster = Cluster::start(&[1, 2]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let mut session = kafgate.connect(2);
    assert_eq!(session.broker_id(), 2);
    kafgate.apply(&setup.with("cluster.broker_ports = '17100-17119'").toml());
    cluster.add(12);
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap())[&12].port, 17112);
    assert_eq!(session.broker_id(), 2);
}

#[test]
fn a_resize_that_moves_brokers_is_refused_with_pins_that_are_then_accepted() {
    let cluster = Cluster::start(&[1, 12]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let resized = setup.clone().with("cluster.broker_ports = '17100-17119'");
    let why = refusal(&kafgate, &resized.toml());
    assert!(why.contains("id = 12") && why.contains(&setup.endpoint(12).to_string()), "{why}");
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), setup.endpoints(&[1, 12]));

    kafgate.apply(&resized.with(format!("cluster.broker = [{{ id = 12, listen = '{}' }}]", setup.endpoint(12))).toml());
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), setup.endpoints(&[1, 12]));
}

#[test]
fn a_config_that_gives_the_port_of_a_live_broker_to_another_is_refused() {
    let (cluster, other) = (Cluster::start(&[1, 2]), Cluster::start(&[1, 2]));
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let to_a_new_cluster = format!("[cluster]\nname = 'new'\nbootstrap = ['{}']", other.broker(1).addr);
    let changes = [
        format!("cluster.broker = [{{ id = 1, listen = '{}' }}]", setup.endpoint(2)),
        format!("cluster.broker = [{{ id = 7, listen = '{}' }}]", setup.endpoint(2)),
        "cluster.broker_ports = '17101-17110'".to_owned(),
        format!("[cluster]\nlisten = '{}'\nbroker_ports = '17200-17209'", setup.endpoint(2)),
        to_a_new_cluster,
    ];
    for change in changes {
        assert_eq!(kafgate.reload(&setup.clone().with(&change).toml())["message"], "reload refused", "{change}");
        assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), setup.endpoints(&[1, 2]));
    }
    assert!(other.sessions().is_empty());
}

#[test]
fn a_bad_file_is_reported_and_changes_nothing() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let mut session = kafgate.connect(1);
    let misspelt = setup.clone().with("[cluster]\nadvertise = 'new.example.com'\nidle_timeuot = '1s'").toml();
    assert!(refusal(&kafgate, &misspelt).contains("idle_timeout"));
    for half_written in ["", &misspelt[..misspelt.len() / 2], "\0\0\0"] {
        refusal(&kafgate, half_written);
    }
    assert_eq!(session.endpoints(), setup.endpoints(&[1]));
    kafgate.apply(&setup.toml());
}

#[test]
fn a_port_that_cannot_be_bound_undoes_the_whole_reload() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[2]));
    let (setup, second) = (Setup::new(&cluster), Setup::new(&other));
    let kafgate = setup.start();
    let taken = TcpListener::bind(second.endpoint(8)).unwrap();
    let changed = setup.clone().with("cluster.advertise = 'new.example.com'").and_cluster("other", &second);
    assert!(refusal(&kafgate, &changed.toml()).contains(&second.endpoint(8).to_string()));
    assert_eq!(kafgate.connect(1).endpoints(), setup.endpoints(&[1]));
    assert!(Client::try_connect(second.bootstrap()).is_err());
    drop(taken);
    eventually("the port is free", || TcpListener::bind(second.endpoint(8)).is_ok());
    kafgate.apply(&changed.toml());
}

#[test]
fn routes_survive_a_reload_while_the_cluster_cannot_be_polled() {
    let cluster = Cluster::start(&[1, 2]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    crate::routes::refuse_maps(&cluster);
    kafgate.apply(&setup.with("cluster.idle_timeout = '2h'").toml());
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn no_connection_is_refused_or_dropped_during_reloads() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with("log.level = 'info'");
    let kafgate = setup.start();
    std::thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for hours in 1..=10 {
                kafgate.apply(&setup.clone().with(format!("cluster.idle_timeout = '{hours}h'")).toml());
            }
        });
        while !reloads.is_finished() {
            assert_eq!([kafgate.connect(1).broker_id(), kafgate.connect_bootstrap().broker_id()], [1, 1]);
        }
    });
}

#[test]
fn two_clusters_whose_seeds_have_one_name_keep_their_own_routes() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[2]));
    let behind_one_name = |broker: Arc<Broker>| {
        Setup::with_seeds(["kafka.test:9092"]).with(format!("cluster.dial = ['kafka.test:9092={}']", broker.addr))
    };
    let second = behind_one_name(other.broker(2));
    let setup = behind_one_name(cluster.broker(1)).and_cluster("other", &second);
    let kafgate = setup.start();
    let answers = || [kafgate.connect(1), Client::connect(second.endpoint(2))].map(|mut client| client.try_broker_id());
    assert_eq!(answers(), [Some(1), Some(2)]);
    kafgate.apply(&setup.toml());
    assert_eq!(answers(), [Some(1), Some(2)]);
    assert_eq!(kafgate.upgrade()["message"], "upgraded");
    eventually("the new process serves both", || answers() == [Some(1), Some(2)]);
}

/// kafgate's own requests go unanswered until this is dropped.
struct HeldPolls {
    released: Arc<OnceLock<()>>,
    arrivals: mpsc::Receiver<()>,
}

impl HeldPolls {
    fn at(cluster: &Cluster) -> Self {
        let ((arrived, arrivals), released) = (mpsc::channel(), Arc::new(OnceLock::new()));
        let release = released.clone();
        cluster.on_any(move |request, _| {
            if request.is_poll() && arrived.send(()).is_ok() {
                release.wait();
            }
            Reply::Usual
        });
        Self { released, arrivals }
    }

    #[track_caller]
    fn await_one(&self) {
        self.arrivals.recv_timeout(PATIENCE).expect("kafgate asks nothing");
    }
}

impl Drop for HeldPolls {
    fn drop(&mut self) {
        self.released.get_or_init(|| ());
    }
}

/// How long a session waits for a probe that is held.
const SHORT_WAIT: &str = "cluster.upstream.connect_timeout = '2s'";

#[test]
fn a_poll_that_began_before_a_reload_does_not_vouch_for_a_pin_to_another_cluster() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[1]));
    let setup = quick(&cluster).with(SHORT_WAIT);
    let kafgate = setup.start();
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    let (poll, probe) = (HeldPolls::at(&cluster), HeldPolls::at(&other));
    poll.await_one();
    kafgate
        .apply(&setup.with(format!("cluster.broker = [{{ id = 1, upstream = '{}' }}]", other.broker(1).addr)).toml());
    drop(poll);
    probe.await_one();
    assert_eq!(kafgate.connect(1).try_broker_id(), None, "a request reached the other cluster");
    drop(probe);
    assert_eq!(kafgate.connect(1).try_broker_id(), None);
    assert!(other.sessions().is_empty());
}

#[test]
fn after_any_reload_no_session_is_dialled_until_a_probe_has_been_answered() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with(SHORT_WAIT);
    let kafgate = setup.start();
    let mut open = kafgate.connect(1);
    assert_eq!(open.broker_id(), 1);
    let probes = HeldPolls::at(&cluster);
    kafgate.apply(&setup.with("cluster.idle_timeout = '2h'").toml());
    assert_eq!([kafgate.connect(1), kafgate.connect_bootstrap()].map(|mut new| new.try_broker_id()), [None; 2]);
    assert_eq!((open.broker_id(), cluster.sessions().len()), (1, 1));
    drop(probes);
    eventually("new sessions are served", || kafgate.connect(1).try_broker_id() == Some(1));
}
