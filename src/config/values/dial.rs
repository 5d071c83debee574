//! Dial rules, and the URLs of proxies and token endpoints.

use super::address::{Parts, check_host};
use super::{Parsed, bad};
use crate::addr::HostPort;
use crate::config::{DialRule, TunnelKind};

pub fn rule(text: &str) -> Parsed<DialRule> {
    let (from, to) = text.split_once('=').ok_or_else(|| {
        bad(
            "has a rule with no =",
            "write what the broker advertises, =, and what to dial, such as \"kafka:9092=localhost:19092\"",
        )
    })?;
    let ((from_host, from_port), (to_host, to_port)) = (pattern(from)?, pattern(to)?);
    if to_host.contains('*') && !from_host.contains('*') {
        return Err(bad(
            "has a * after the = and none before it",
            "the second * repeats what the first matched, as in \"*.internal=*.example.com\"",
        ));
    }
    Ok(DialRule { from_host, from_port, to_host, to_port })
}

fn pattern(text: &str) -> Parsed<(String, Option<u16>)> {
    let mut parts = Parts::of_kafka(text)?;
    parts.port.take_if(|port| port == "*");
    let (host, port) = (&parts.host, parts.port()?);
    if host.matches('*').count() > 1 {
        return Err(bad("has more than one * in a host", "one is enough, since it matches dots too"));
    }
    check_host(&host.replace('*', "x"))?;
    Ok((parts.host, port))
}

pub fn proxy(text: &str) -> Parsed<(TunnelKind, HostPort)> {
    if text.contains('@') {
        return Err(bad(
            "holds a user name or a password",
            "remove them from the URL, and set `proxy_username` with `proxy_password_file` or `proxy_password_env`, or their flags",
        ));
    }
    let parts = Parts::of(text)?;
    let (kind, usual_port) = match parts.scheme.as_deref() {
        Some("socks5" | "socks5h") => (TunnelKind::Socks5, 1080),
        Some("http") => (TunnelKind::HttpConnect, 80),
        _ => {
            return Err(bad(
                "is not a SOCKS5 or HTTP proxy's URL",
                "write \"socks5://HOST:PORT\" or \"http://HOST:PORT\"",
            ));
        }
    };
    check_host(&parts.host)?;
    Ok((kind, HostPort::new(&parts.host, parts.port()?.unwrap_or(usual_port))))
}

pub fn token_url(text: &str) -> Parsed<String> {
    let not_url = || {
        bad(
            "is not a web address",
            "write the token endpoint's URL, such as \"https://login.example.com/oauth2/token\"",
        )
    };
    let (scheme, rest) = text.split_once("://").ok_or_else(not_url)?;
    let scheme = scheme.to_ascii_lowercase();
    if !matches!(scheme.as_str(), "http" | "https") || rest.contains(|c: char| !c.is_ascii_graphic()) {
        return Err(not_url());
    }
    let authority = Parts::of(rest.split(['/', '?']).next().unwrap_or_default())?;
    check_host(&authority.host)?;
    authority.port()?;
    let is_local =
        authority.host == "localhost" || authority.host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    if scheme == "http" && !is_local {
        return Err(bad(
            "would carry the client secret in the clear",
            "write an https:// URL; http:// serves only for loopback",
        ));
    }
    Ok(format!("{scheme}://{rest}"))
}
