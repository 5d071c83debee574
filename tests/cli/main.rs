//! The command line and the config, as a user meets them.

#[test]
fn check_prints_the_line_for_clients() {
    let mut check = std::process::Command::new(env!("CARGO_BIN_EXE_kafgate"));
    let output = check.args(["check", "--bootstrap", "k1.test", "--listen", "10.0.0.5"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("bootstrap.servers=10.0.0.5:9092"));
}
