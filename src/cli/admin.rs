//! What `status` and `disconnect` have in common: a call to the admin listener of a running kafgate.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::RequestBuilder;
use ureq::http::{StatusCode, Uri};

use super::command::{BAD_USAGE, fail, fail_with_report};
use crate::addr::HostPort;
use crate::config::{Admin, Secret, is_off};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
/// About a million sessions.
const LARGEST_ANSWER: u64 = 512 << 20;
const NO_ANSWER: u8 = 1;

// clap is given no value to repeat in `--help` or in an error, since any of them may hold the token by mistake.
#[derive(clap::Args)]
pub struct AdminArgs {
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
    /// A variable with the admin token; it overrides --token-file
    #[arg(long, alias = "admin-token-env", env = "KAFGATE_ADMIN_TOKEN_ENV", hide_env_values = true)]
    #[arg(value_name = "VARIABLE")]
    token_env: Option<String>,
}

pub enum Call {
    Get(&'static str),
    Post(&'static str),
}

/// Takes what `run --admin` takes, and the page's address.
fn address(text: &str) -> Result<HostPort, String> {
    const FIX: &str = "write the HOST:PORT of the admin listener, such as 127.0.0.1:9180";
    let text = text.trim().to_ascii_lowercase();
    if is_off(&text) {
        return Err("a kafgate without an admin listener cannot be asked; start it with --admin IP:PORT".into());
    }
    if let Ok(port) = text.trim_start_matches(['*', ':']).parse() {
        return Ok(HostPort::new("127.0.0.1", port));
    }
    let uri: Uri = text.trim_end_matches('/').parse().map_err(|_| FIX)?;
    if uri.scheme_str().is_some_and(|scheme| scheme != "http") {
        return Err(format!("the admin listener speaks plain HTTP; {FIX}"));
    }
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@')).ok_or(FIX)?;
    let port =
        if authority.as_str() == authority.host() { Some(Admin::DEFAULT_LISTEN.port()) } else { authority.port_u16() };
    let mut addr = HostPort::new(authority.host(), port.ok_or(FIX)?);
    if let Some(wildcard) = addr.ip().filter(|ip| ip.is_unspecified()) {
        addr.host = if wildcard.is_ipv4() { Ipv4Addr::LOCALHOST.to_string() } else { Ipv6Addr::LOCALHOST.to_string() };
    }
    Ok(addr)
}

/// Each field of `query` that has a value is a parameter. After an error, which it prints, it gives the exit status.
pub fn ask<T: DeserializeOwned>(args: &AdminArgs, call: Call, query: &impl Serialize) -> Result<T, ExitCode> {
    let in_file = args.config.as_deref().map(Admin::of_file).transpose();
    let in_file = in_file.map_err(|faults| fail_with_report(BAD_USAGE, faults))?;
    let (flag, admin) = match (given(args.admin.as_deref()), &in_file) {
        (None, Some(admin)) => ("--config", address(&admin.as_ref().map_or("off".into(), |it| it.listen.to_string()))),
        (typed, _) => ("--admin", typed.map_or(Ok(Admin::DEFAULT_LISTEN.into()), address)),
    };
    let admin = &admin.map_err(|why| fail(BAD_USAGE, format!("{flag}: {why}")))?;
    let token = token(args, in_file.flatten().and_then(|admin| admin.token))?;
    let (code, body) = send(admin, token.as_deref(), call, &serde_json::json!(query)).map_err(|error| {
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

fn token(args: &AdminArgs, in_file: Option<Secret>) -> Result<Option<String>, ExitCode> {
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

fn send(
    admin: &HostPort,
    token: Option<&str>,
    call: Call,
    query: &Value,
) -> Result<(StatusCode, Vec<u8>), ureq::Error> {
    // Neither a proxy from the environment nor a redirect may be given the token.
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    let agent: ureq::Agent = config.timeout_connect(Some(CONNECT_TIMEOUT)).timeout_global(Some(TIMEOUT)).build().into();
    let mut response = match call {
        Call::Get(path) => with_arguments(agent.get(format!("http://{admin}{path}")), token, query).call()?,
        Call::Post(path) => with_arguments(agent.post(format!("http://{admin}{path}")), token, query).send("")?,
    };
    Ok((response.status(), response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?))
}

fn with_arguments<B>(mut request: RequestBuilder<B>, token: Option<&str>, query: &Value) -> RequestBuilder<B> {
    for (key, value) in query.as_object().into_iter().flatten() {
        request = match value {
            Value::Null | Value::Bool(false) => request,
            Value::String(text) => request.query(key, text),
            other => request.query(key, other.to_string()),
        };
    }
    token.into_iter().fold(request, |request, token| request.header("Authorization", format!("Bearer {token}")))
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
            ("*:9181", "127.0.0.1:9181"),
            ("0.0.0.0:9181", "127.0.0.1:9181"),
            ("[::]:9181", "[::1]:9181"),
        ] {
            assert_eq!(address(typed).unwrap().to_string(), meant);
        }
        for typed in ["", "off", "None", "false", "https://gate:9180", "gate:99999", "me:secret@gate:9180", "two words"]
        {
            assert!(address(typed).is_err(), "{typed}");
        }
    }
}
