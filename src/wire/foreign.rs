//! Other protocols, known by the bytes that they put where Kafka has a length.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Foreign {
    #[strum(to_string = "TLS")]
    Tls,
    #[strum(to_string = "HTTP")]
    Http,
    #[strum(to_string = "the PROXY protocol")]
    Proxy,
}

impl Foreign {
    pub fn recognise(first_bytes: [u8; 4]) -> Option<Self> {
        match &first_bytes {
            // A handshake record or an alert.
            [0x15 | 0x16, 0x03, 0..=4, _] => Some(Self::Tls),
            b"GET " | b"HEAD" | b"POST" | b"PUT " | b"OPTI" | b"CONN" | b"PRI " | b"HTTP" => Some(Self::Http),
            b"PROX" | b"\r\n\r\n" => Some(Self::Proxy),
            _ => None,
        }
    }
}
