//! Addresses that no other test has, in this process or in another.
//!
//! A claim is a bound socket that stays open until the process ends. All ports lie below the ephemeral range,
//! so no outgoing connection takes one.

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::ops::Range;

const CLAIM_PORT: u16 = 17000;
const BLOCKS: Range<u16> = 12000..17000;
const BLOCK_SIZE: u16 = 20;

/// A loopback address on which ports 17001 to 17999 are free.
pub fn own_ip() -> IpAddr {
    // Three digits in each part, so that one address is never a substring of another.
    let part = || fastrand::u8(100..255);
    let candidates = std::iter::repeat_with(|| IpAddr::from([127, part(), part(), part()]));
    candidates.take(100).find(|&ip| claim(ip, CLAIM_PORT)).expect("cannot bind an address in 127.0.0.0/8")
}

/// Nineteen ports that are free on every address, for `[::1]` and wildcards.
pub fn own_ports() -> Range<u16> {
    let mut blocks: Vec<u16> = BLOCKS.step_by(BLOCK_SIZE.into()).collect();
    fastrand::shuffle(&mut blocks);
    let first = blocks.into_iter().find(|&port| claim(Ipv4Addr::LOCALHOST.into(), port)).expect("no ports are left");
    first + 1..first + BLOCK_SIZE
}

fn claim(ip: IpAddr, port: u16) -> bool {
    TcpListener::bind((ip, port)).map(std::mem::forget).is_ok()
}
