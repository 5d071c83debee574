//! The benchmark's network: its own namespace, and a second one behind a veth pair for the proxies of some loads.

use std::io::Read;
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};

use crate::Result;
use crate::traffic::{Node, Setup};

const NEAR_END: Ipv4Addr = Ipv4Addr::new(10, 9, 2, 1);
const FAR_END: Ipv4Addr = Ipv4Addr::new(10, 9, 2, 2);

/// BBR's pacing timers cost more than the differences that are measured here, and sessions are opened faster than
/// TIME_WAIT would free their ports.
const EACH_NAMESPACE: &str = "ip link set lo up
    echo reno > /proc/sys/net/ipv4/tcp_congestion_control
    echo 0 > /proc/sys/net/ipv4/tcp_max_tw_buckets";

pub struct Network {
    /// Keeps the second namespace, until its input closes.
    holder: Child,
}

impl Network {
    /// Holds every address of the brokers, the clients and the proxies but loopback.
    pub const SUBNET: &str = "10.9.0.0/16";

    pub fn prepare() -> Result<Self> {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "sh", "-c", "echo; read line"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn()?;
        holder.stdout.take().ok_or("unshare has no output")?.read_exact(&mut [0])?;
        let (pid, network) = (holder.id(), Self { holder });

        let brokers = Node::ALL.map(|node| format!("ip address add {} dev lo\n", node.ip())).concat();
        let near = format!(
            "{EACH_NAMESPACE}
             {brokers}
             ip link add near mtu 1500 type veth peer name far mtu 1500 netns {pid}
             ip address add {NEAR_END}/24 dev near
             ip link set near up"
        );
        run("sh", &["-ec", &near])?;
        let far = format!(
            "{EACH_NAMESPACE}
             ip address add {FAR_END}/24 dev far
             ip link set far up
             ip route add {} via {NEAR_END}",
            Self::SUBNET
        );
        run("nsenter", &[&network.beyond_the_veth(), "sh", "-ec", &far])?;
        Ok(network)
    }

    /// The argument of `nsenter` for the second namespace.
    pub fn beyond_the_veth(&self) -> String {
        format!("--net=/proc/{}/ns/net", self.holder.id())
    }

    pub fn proxy_ip(setup: Setup) -> Ipv4Addr {
        if setup.veth { FAR_END } else { Ipv4Addr::LOCALHOST }
    }

    /// Those that a server's certificate must name.
    pub fn server_ips() -> Vec<Ipv4Addr> {
        [Ipv4Addr::LOCALHOST, FAR_END].into_iter().chain(Node::ALL.map(Node::ip)).collect()
    }
}

pub fn run(program: &str, arguments: &[&str]) -> Result<()> {
    match Command::new(program).args(arguments).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{program} {} failed: {status}", arguments.join(" ")).into()),
        Err(error) => Err(format!("cannot run {program}: {error}").into()),
    }
}
