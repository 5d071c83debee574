//! Follows the requests that a client cannot simply send again, so that a session knows what a close would lose.

use kafka_protocol::messages::ApiKey;

/// Packed, so that it adds nothing to the size of a session.
#[derive(Default)]
#[repr(Rust, packed)]
pub struct WriteTracker {
    /// After this many more responses, the broker is known to have read every write.
    responses_to_go: u32,
    expected_response: bool,
}

impl WriteTracker {
    /// `ahead` is how many responses were owed before it. An acks=0 Produce is known to have been read once the next
    /// request is answered, which takes the same count.
    pub(super) fn on_request(&mut self, key: i16, expects_response: bool, ahead: usize) {
        if !is_read(key) {
            self.responses_to_go = u32::try_from(ahead + 1).unwrap_or(u32::MAX);
            self.expected_response |= expects_response;
        }
    }

    pub(super) fn on_response(&mut self) {
        self.responses_to_go = self.responses_to_go.saturating_sub(1);
    }

    pub fn any_unanswered(&self) -> bool {
        self.responses_to_go > 0
    }

    /// Whether any of the session's responses, past or to come, is to a write.
    pub fn any_with_response(&self) -> bool {
        self.expected_response
    }
}

/// What brokers may hold for long, and what clients send beside it. Clients repeat each after a disconnect, to the
/// same effect. Any other API counts as a write; ShareFetch is one, since it carries acknowledgements.
fn is_read(key: i16) -> bool {
    use ApiKey::*;
    const READS: [ApiKey; 12] = [
        Fetch,
        ListOffsets,
        Metadata,
        OffsetFetch,
        FindCoordinator,
        JoinGroup,
        Heartbeat,
        SyncGroup,
        SaslHandshake,
        ApiVersions,
        OffsetForLeaderEpoch,
        SaslAuthenticate,
    ];
    READS.iter().any(|&read| read as i16 == key)
}
