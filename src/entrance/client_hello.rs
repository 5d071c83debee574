//! What a TLS client sends first.

use rustls::server::Acceptor;

use super::peek::{first_bytes, peek_more};
use crate::metrics::CloseReason;
use crate::net::Arrival;
use crate::net::tls::{Leg, in_words, not_tls};
use crate::session::Ending;
use crate::wire::Foreign;

pub(super) async fn expect_tls(arrival: &mut Arrival) -> Result<(), Ending> {
    let detail = match Foreign::recognise(first_bytes(arrival, CloseReason::ClientTls).await?) {
        Some(Foreign::Tls) => return Ok(()),
        Some(Foreign::Proxy) => {
            "the client sent a PROXY protocol header to a TLS port; list the load balancer in proxy_protocol_from"
        }
        Some(Foreign::Http) => "the client speaks HTTP to a TLS port; health checks belong on admin.listen",
        None => not_tls(Leg::Client),
    };
    Err(Ending::new(CloseReason::ClientTls, detail))
}

/// Reads the name in the ClientHello, and leaves the bytes for whoever ends the TLS.
pub(super) async fn read_server_name(arrival: &mut Arrival) -> Result<Option<String>, Ending> {
    let malformed =
        |why: String| Ending::new(CloseReason::ClientTls, format_args!("the ClientHello is malformed: {why}"));
    let mut acceptor = Box::<Acceptor>::default();
    let mut fed = 0;
    loop {
        if fed == arrival.peeked.len() {
            peek_more(arrival, CloseReason::ClientTls).await?;
        }
        fed += acceptor.read_tls(&mut &arrival.peeked.bytes()[fed..]).map_err(|error| malformed(error.to_string()))?;
        if let Some(hello) = acceptor.accept().map_err(|(error, _)| malformed(in_words(&error)))? {
            return Ok(hello.client_hello().server_name().map(|name| name.trim_end_matches('.').to_ascii_lowercase()));
        }
    }
}
