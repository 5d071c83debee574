//! `kafgate status`.

mod text;

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{StatusCode, Uri};

use super::command::{BAD_USAGE, fail, finish};
use super::page::Page;
use crate::addr::HostPort;
use crate::admin::status::{Filter, Status};
use crate::config::{Admin, Secret};

const DEFAULT_ADMIN: &str = "127.0.0.1:9180";
const DEFAULT_PORT: u16 = 9180;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
/// About a million sessions.
const LARGEST_ANSWER: u64 = 512 << 20;
const NO_ANSWER: u8 = 1;

// clap is given no value to repeat in `--help` or in an error, since any of them may hold the token by mistake.
#[derive(clap::Args)]
pub struct Args {
    /// The running kafgate's config file, for its admin listener and token; flags and variables override it
    #[arg(long, short, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// The admin listener of the running kafgate [default: 127.0.0.1:9180]
    #[arg(long, env = "KAFGATE_ADMIN", hide_env_values = true, value_name = "HOST:PORT")]
    admin: Option<String>,
    /// A file with the admin token
    #[arg(long, alias = "admin-token-file", env = "KAFGATE_ADMIN_TOKEN_FILE", hide_env_values = true)]
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    token_file: Option<String>,
    /// A variable with the admin token; it goes before the file
    #[arg(long, alias = "admin-token-env", env = "KAFGATE_ADMIN_TOKEN_ENV", hide_env_values = true)]
    #[arg(value_name = "VARIABLE")]
    token_env: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

/// Takes what `run --admin` takes, and the page's address.
fn address(text: &str) -> Result<HostPort, String> {
    const FIX: &str = "write the HOST:PORT of the admin listener, such as 127.0.0.1:9180";
    let text = text.trim().to_ascii_lowercase();
    if text == "off" {
        return Err("a kafgate without an admin listener has no status to give; start it with --admin IP:PORT".into());
    }
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok(HostPort::new("127.0.0.1", port));
    }
    let uri: Uri = text.trim_end_matches('/').parse().map_err(|_| FIX)?;
    if uri.scheme_str().is_some_and(|scheme| scheme != "http") {
        return Err(format!("the admin listener speaks plain HTTP; {FIX}"));
    }
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@')).ok_or(FIX)?;
    let port = if authority.as_str() == authority.host() { Some(DEFAULT_PORT) } else { authority.port_u16() };
    let mut addr = HostPort::new(authority.host(), port.ok_or(FIX)?);
    if let Some(wildcard) = addr.ip().filter(|ip| ip.is_unspecified()) {
        addr.host = if wildcard.is_ipv4() { Ipv4Addr::LOCALHOST.to_string() } else { Ipv6Addr::LOCALHOST.to_string() };
    }
    Ok(addr)
}

pub fn run(args: Args) -> ExitCode {
    show(&args).unwrap_or_else(|status| status)
}

fn show(args: &Args) -> Result<ExitCode, ExitCode> {
    let mut status = fetch(args)?;
    status.clusters.retain(|cluster| args.filter.selection.wants_cluster(Some(&cluster.name)));
    for cluster in &mut status.clusters {
        cluster.brokers.retain(|broker| args.filter.wants_broker(Some(broker.id)));
    }
    let page = if args.json { Page::json(&status) } else { text::render(&status, &args.filter) };
    Ok(finish(page.print()))
}

fn fetch(args: &Args) -> Result<Status, ExitCode> {
    let in_file = args.config.as_deref().map(Admin::of_file).transpose().map_err(|faults| {
        eprintln!("{faults}");
        ExitCode::from(BAD_USAGE)
    })?;
    let (flag, admin) = match (given(args.admin.as_deref()), &in_file) {
        (None, Some(admin)) => ("--config", address(&admin.as_ref().map_or("off".into(), |it| it.listen.to_string()))),
        (typed, _) => ("--admin", address(typed.unwrap_or(DEFAULT_ADMIN))),
    };
    let admin = &admin.map_err(|why| fail(BAD_USAGE, format!("{flag}: {why}")))?;
    let token = token(args, in_file.flatten().and_then(|admin| admin.token))?;
    let (code, body) = get(admin, token.as_deref(), &args.filter).map_err(|error| {
        fail(NO_ANSWER, format!("no kafgate answers at {admin} ({error}); give its admin listener with --admin"))
    })?;
    let said: String = String::from_utf8_lossy(&body).lines().next().unwrap_or_default().chars().take(400).collect();
    let other = |sign: String| {
        fail(NO_ANSWER, format!("{admin} is not the admin listener of a kafgate like this one ({sign}); check --admin"))
    };
    match code {
        StatusCode::OK => serde_json::from_slice(&body).map_err(|error| other(error.to_string())),
        StatusCode::BAD_REQUEST => Err(fail(BAD_USAGE, said)),
        StatusCode::UNAUTHORIZED if token.is_none() => {
            Err(fail(NO_ANSWER, format!("{admin} wants the admin token; give it with --token-file or --token-env")))
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::SERVICE_UNAVAILABLE => {
            Err(fail(NO_ANSWER, format!("{admin} refuses: {said}")))
        }
        _ => Err(other(format!("it answers {code}"))),
    }
}

fn token(args: &Args, in_file: Option<Secret>) -> Result<Option<String>, ExitCode> {
    let secret = match (given(args.token_env.as_deref()), given(args.token_file.as_deref()), in_file) {
        (Some(name), ..) => Secret::Variable { setting: "--token-env", name: name.to_owned() },
        (None, Some(path), _) => Secret::File { setting: "--token-file", path: path.into() },
        (None, None, Some(secret)) => secret,
        (None, None, None) => return Ok(None),
    };
    let token = secret.read_filled().map_err(|error| fail(BAD_USAGE, error))?.trim().to_owned();
    if token.contains(char::is_control) {
        return Err(fail(BAD_USAGE, format!("the {secret:?} is no token; it must be one line of text")));
    }
    Ok(Some(token))
}

/// An empty variable counts as unset, as it does for `run`, whose environment this command often shares.
fn given(value: Option<&str>) -> Option<&str> {
    value.filter(|value| !value.is_empty())
}

fn get(admin: &HostPort, token: Option<&str>, filter: &Filter) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
    // Neither a proxy from the environment nor a redirect may be given the token.
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    let agent: ureq::Agent = config.timeout_connect(Some(CONNECT_TIMEOUT)).timeout_global(Some(TIMEOUT)).build().into();
    let mut request = agent.get(format!("http://{admin}/status"));
    for (key, value) in serde_json::json!(filter).as_object().into_iter().flatten() {
        request = match value {
            Value::Null => request,
            Value::String(text) => request.query(key, text),
            number => request.query(key, number.to_string()),
        };
    }
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut response = request.call()?;
    Ok((response.status(), response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_taken_as_people_type_it() {
        for (typed, meant) in [
            ("gate.example.com", "gate.example.com:9180"),
            (" HTTP://Localhost:9181/ ", "localhost:9181"),
            ("http://10.0.0.5:9180/status", "10.0.0.5:9180"),
            (":9181", "127.0.0.1:9181"),
            ("0.0.0.0:9181", "127.0.0.1:9181"),
            ("[::]:9181", "[::1]:9181"),
        ] {
            assert_eq!(address(typed).unwrap().to_string(), meant);
        }
        for typed in ["", "off", "https://gate:9180", "gate:99999", "me:secret@gate:9180", "two words"] {
            assert!(address(typed).is_err(), "{typed}");
        }
    }
}
