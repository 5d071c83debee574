//! What clients do puts no more than a bounded load on the brokers.

use std::time::{Duration, Instant};

use crate::routes::{broker_column, maps_polled};
use crate::support::{Cluster, Setup, eventually};

#[test]
fn a_client_that_retries_a_dead_broker_makes_kafgate_ask_only_a_few_of_the_others() {
    const INTERVAL: Duration = Duration::from_secs(10);
    /// Kafka's default `reconnect.backoff.ms`.
    const BACKOFF: Duration = Duration::from_millis(50);
    const RETRYING: Duration = Duration::from_secs(5);
    const FEW_BROKERS: usize = 5;
    const HANDFUL: usize = 10;

    let cluster = Cluster::start(&Vec::from_iter(0..50));
    let settings = format!("[cluster]\nbroker_ports = '17100-17149'\ndiscovery_interval = '{INTERVAL:?}'");
    let kafgate = Setup::with_seeds([cluster.broker(0).addr]).with(settings).with_admin().start();
    eventually("every broker is up", || broker_column(&kafgate, "state") == ["up"; 50]);

    let (start, before) = (Instant::now(), maps_polled(&cluster));
    cluster.broker(1).stop();
    while start.elapsed() < RETRYING {
        assert_eq!(kafgate.connect(1).try_broker_id(), None);
        std::thread::sleep(BACKOFF);
    }
    let polled = Vec::from_iter(maps_polled(&cluster).iter().zip(before).map(|(now, before)| now - before));
    let elapsed = start.elapsed();
    // One in each interval that began, and one that was under way.
    let usual = elapsed.div_duration_f64(INTERVAL).ceil() as usize + 1;
    let most = usual + HANDFUL * elapsed.div_duration_f64(RETRYING).round() as usize;
    assert!(polled.iter().filter(|&&count| count > usual).count() <= FEW_BROKERS, "in {elapsed:?}: {polled:?}");
    assert!(polled.iter().all(|&count| count <= most), "in {elapsed:?}: {polled:?}");

    cluster.broker(1).resume();
    eventually("the broker is served again", || kafgate.connect(1).try_broker_id() == Some(1));
}
