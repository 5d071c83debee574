//! The APIs that kafgate reads, and the newest version of each that it understands.

use std::fmt;

pub const PRODUCE: i16 = 0;
pub const FETCH: i16 = 1;
pub const METADATA: i16 = 3;
pub const FIND_COORDINATOR: i16 = 10;
pub const SASL_HANDSHAKE: i16 = 17;
pub const API_VERSIONS: i16 = 18;
pub const SASL_AUTHENTICATE: i16 = 36;
/// Create, renew, expire and describe.
pub const DELEGATION_TOKENS: std::ops::RangeInclusive<i16> = 38..=41;
pub const DESCRIBE_CLUSTER: i16 = 60;
pub const SHARE_FETCH: i16 = 78;
pub const SHARE_ACKNOWLEDGE: i16 = 79;

/// `None` for an API that passes unread at any version.
pub fn newest_version(key: i16) -> Option<i16> {
    Some(match key {
        PRODUCE | METADATA => 13,
        FETCH => 18,
        FIND_COORDINATOR => 6,
        DESCRIBE_CLUSTER | SHARE_FETCH | SHARE_ACKNOWLEDGE | SASL_AUTHENTICATE => 2,
        API_VERSIONS => 5,
        SASL_HANDSHAKE => 1,
        _ => return None,
    })
}

/// An API at one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Api {
    pub key: i16,
    pub version: i16,
}

impl Api {
    /// Whether the body has varint lengths and tagged fields. Right only for the APIs named above.
    pub fn is_flexible(self) -> bool {
        let first_flexible = match self.key {
            PRODUCE | METADATA => 9,
            FETCH => 12,
            FIND_COORDINATOR | API_VERSIONS => 3,
            SASL_AUTHENTICATE => 2,
            DESCRIBE_CLUSTER | SHARE_FETCH | SHARE_ACKNOWLEDGE => 0,
            _ => return false,
        };
        self.version >= first_flexible
    }

    pub fn is_understood(self) -> bool {
        newest_version(self.key).is_none_or(|newest| (0..=newest).contains(&self.version))
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", name(self.key), self.version)
    }
}

pub fn name(key: i16) -> String {
    kafka_protocol::messages::ApiKey::try_from(key).map_or_else(|_| format!("API {key}"), |known| format!("{known:?}"))
}
