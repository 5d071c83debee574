//! The place where a benchmark runs: a network namespace, a core for each side, the brokers and certificates.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tokio::runtime::Handle;

use crate::Result;
use crate::network::{Network, run};
use crate::support::raise_descriptor_limit;
use crate::traffic::tls::Pki;
use crate::traffic::{self, Node};

/// Holds the real user id once the process is in its own namespace, where anyone may look like root.
const OUTER_USER: &str = "BENCH_OUTER_UID";

pub struct Host {
    pub description: String,
    pub proxy_core: usize,
    pub is_root: bool,
    pub descriptor_limit: u64,
    pub network: Network,
    pub pki: Pki,
    pub admin_token: String,
    /// The thread of [`Node::Background`]. It runs only while the main thread has nothing to do.
    pub background: Handle,
    directory: tempfile::TempDir,
}

/// Starts this program again in a new network namespace, and returns only there.
pub fn enter_own_network() -> Result<()> {
    if env::var_os(OUTER_USER).is_some() {
        return Ok(());
    }
    let user = rustix::process::geteuid();
    let mut unshare = Command::new("unshare");
    if !user.is_root() {
        unshare.args(["--user", "--map-root-user"]);
    }
    unshare.arg("--net").arg(env::current_exe()?).args(env::args_os().skip(1));
    unshare.env(OUTER_USER, user.as_raw().to_string()).env("PATH", env::var("PATH")? + ":/usr/sbin:/sbin");
    Err(format!("cannot run unshare, of util-linux: {}", unshare.exec()).into())
}

impl Host {
    pub async fn prepare() -> Result<Self> {
        let (network, pki) = (Network::prepare()?, Pki::new(&Network::server_ips())?);
        let descriptor_limit = raise_descriptor_limit()?;

        let (load_core, proxy_core) = take_a_core()?;
        traffic::start_broker(Node::Foreground, &pki, &Handle::current()).await?;
        let background = start_background_thread()?;
        traffic::start_broker(Node::Background, &pki, &background).await?;

        let directory = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir()?;
        let host = Self {
            description: format!("{}; load on core {load_core}, proxy on core {proxy_core}", describe_machine()?),
            proxy_core,
            is_root: env::var(OUTER_USER)? == "0",
            descriptor_limit,
            network,
            pki,
            admin_token: format!("{:032x}", fastrand::u128(..)),
            background,
            directory,
        };
        // HAProxy wants the key in the certificate's file; the others take the two apart.
        host.write("both.pem", &format!("{}{}", host.pki.cert, host.pki.key))?;
        host.write("cert.pem", &host.pki.cert)?;
        host.write("key.pem", &host.pki.key)?;
        host.write("ca.pem", &host.pki.ca)?;
        host.write("admin.token", &host.admin_token)?;
        Ok(host)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file that a proxy can read, whichever user it runs as.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, text)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644))?;
        Ok(path)
    }
}

/// Changes a TCP setting of this namespace, and returns what it was.
pub fn set_tcp(name: &str, value: &str) -> Result<String> {
    let path = format!("/proc/sys/net/ipv4/tcp_{name}");
    let before = fs::read_to_string(&path)?;
    fs::write(&path, value).map_err(|error| format!("cannot set {path}: {error}"))?;
    Ok(before)
}

/// Pins this thread on the first core that it may use, and leaves the last to the proxy.
fn take_a_core() -> Result<(usize, usize)> {
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let [load_core, .., proxy_core] = cores[..] else { return Err("the benchmark needs two cores".into()) };
    let mut own = CpuSet::new();
    own.set(load_core);
    sched_setaffinity(None, &own)?;
    Ok((load_core, proxy_core))
}

fn start_background_thread() -> Result<Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let (sender, thread_id) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let _ = sender.send(rustix::thread::gettid());
        runtime.block_on(std::future::pending::<()>());
    });
    run("chrt", &["--idle", "--pid", "0", &thread_id.recv()?.as_raw_nonzero().to_string()])?;
    Ok(handle)
}

/// A virtual machine's processor often has a vague name, so its numbers and what speeds up AES-GCM are given too.
fn describe_machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let fields = processors.lines().filter_map(|line| line.split_once(": "));
    let field = |wanted: &str| fields.clone().find(|(name, _)| name.trim() == wanted).map(|(_, value)| value);
    let numbers = ["cpu family", "model", "CPU part"].map(|name| Some(format!("{name} {}", field(name)?)));
    let flags = field("flags").unwrap_or_default().split(' ').filter(|flag| ["avx512f", "vaes"].contains(flag));
    let details: Vec<String> = numbers.into_iter().flatten().chain(flags.map(String::from)).collect();
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!(
        "{} ({}), Linux {}",
        field("model name").unwrap_or(env::consts::ARCH),
        details.join(", "),
        kernel.trim()
    ))
}
