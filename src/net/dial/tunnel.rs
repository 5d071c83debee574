//! Asking a SOCKS5 or HTTP proxy for a connection. Names go to it as names, and its far end resolves them.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::Error as SocksError;
use tokio_socks::tcp::Socks5Stream;

use super::error::TunnelError;
use super::secret::read_secret;
use crate::addr::HostPort;
use crate::config::{Tunnel, TunnelKind};

/// The longest head of an answer to CONNECT. Real ones are under 1 KiB.
const MAX_HEAD: usize = 16 * 1024;
const MAX_HEADERS: usize = 64;

/// On success, `tcp` leads to `target`.
pub(super) async fn cross(tcp: &mut TcpStream, tunnel: &Tunnel, target: &HostPort) -> Result<(), TunnelError> {
    // Brokers choose the host, and it must not be able to add to the request.
    if !target.host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte)) {
        return Err(TunnelError::InvalidTarget);
    }
    let login = match &tunnel.credentials {
        Some((user, password)) => Some((user.as_str(), read_secret(password).await.map_err(TunnelError::Password)?)),
        None => None,
    };
    let unauthorised = if login.is_some() { TunnelError::LoginRejected } else { TunnelError::LoginRequired };
    let outcome = match tunnel.kind {
        TunnelKind::Socks5 => socks5(tcp, target, login).await,
        TunnelKind::HttpConnect => http_connect(tcp, target, login).await,
    };
    outcome.map_err(|error| if matches!(error, TunnelError::LoginRequired) { unauthorised } else { error })
}

async fn socks5(tcp: &mut TcpStream, target: &HostPort, login: Option<(&str, String)>) -> Result<(), TunnelError> {
    let target = (target.host.as_str(), target.port);
    let outcome = match login {
        Some((user, password)) => Socks5Stream::connect_with_password_and_socket(tcp, target, user, &password).await,
        None => Socks5Stream::connect_with_socket(tcp, target).await,
    };
    outcome.map(drop).map_err(|error| match error {
        SocksError::Io(_) => TunnelError::Closed,
        SocksError::InvalidResponseVersion => TunnelError::WrongProtocol("SOCKS5"),
        SocksError::InvalidTargetAddress(_) => TunnelError::InvalidTarget,
        SocksError::ConnectionNotAllowedByRuleset => TunnelError::Forbidden,
        SocksError::InvalidAuthValues(fault) => TunnelError::Password(std::io::Error::other(fault)),
        SocksError::NoAcceptableAuthMethods
        | SocksError::AuthorizationRequired
        | SocksError::PasswordAuthFailure(_) => TunnelError::LoginRequired,
        other => TunnelError::Declined(other.to_string()),
    })
}

async fn http_connect(
    tcp: &mut TcpStream,
    target: &HostPort,
    login: Option<(&str, String)>,
) -> Result<(), TunnelError> {
    let authorization = login.map_or_else(String::new, |(user, password)| {
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{password}")))
    });
    let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n");
    tcp.write_all(request.as_bytes()).await.map_err(|_| TunnelError::Closed)?;

    // In Kafka and in TLS the client speaks first, so no byte of the broker's can follow the head.
    let mut head = Vec::new();
    while head.len() < MAX_HEAD {
        if !matches!(tcp.read_buf(&mut head).await, Ok(1..)) {
            return Err(TunnelError::Closed);
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&head) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => return judge(&response),
            Err(_) => break,
        }
    }
    Err(TunnelError::WrongProtocol("HTTP"))
}

fn judge(response: &httparse::Response) -> Result<(), TunnelError> {
    match response.code.unwrap_or_default() {
        200..=299 => Ok(()),
        // Some proxies, tinyproxy among them, answer a wrong password with 401.
        401 | 407 => Err(TunnelError::LoginRequired),
        403 => Err(TunnelError::Forbidden),
        code => Err(TunnelError::Declined(format!("{code} {}", response.reason.unwrap_or_default().escape_debug()))),
    }
}
