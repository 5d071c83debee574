//! The command line and the config, as a user meets them.

use kafgate::config::Config;

#[test]
fn the_listen_address_is_advertised_by_default() {
    let text = "[[cluster]]\nbootstrap = 'PLAINTEXT://K1.test, k2.test:9093'\nlisten = '10.0.0.5'";
    let config = Config::from_toml(text).unwrap();
    assert_eq!(config.clusters[0].bootstrap_endpoint.to_string(), "10.0.0.5:9092");
}
