//! The demo shows the contrast that it claims, with the usual port taken.

use std::net::TcpListener;

use crate::assert_holds;

#[allow(dead_code, reason = "its `main` waits for Ctrl-C")]
#[allow(clippy::duplicate_mod, reason = "it includes a file of `support` by itself")]
#[path = "../../examples/demo/main.rs"]
mod example;

#[test]
fn the_demo_loses_records_only_behind_a_shared_address() {
    // If this fails, something else has the port, which serves as well.
    let _occupant = TcpListener::bind("127.0.0.1:9092");
    let mut output = Vec::new();
    let demo = example::show(&mut output).unwrap();
    let output = String::from_utf8(output).unwrap();
    assert_ne!(demo.proxy.bootstrap, "127.0.0.1:9092");
    demo.proxy.stop();

    assert_holds(&output, &["per-broker all 600 600 600", "per-broker 0 600 600 600", "a consumer group read 600"]);
    assert_holds(&output, &["floating-vip all 600 200 200 400 MessageTimedOut", "ASKED THROUGH KAFGATE"]);
}
