//! The shape of each response whose addresses come last, from its header to just before them.

use super::api::{self, Api};

use Field::{Array, Before, Fixed, ProduceError, Records, Since, Tags, Text};

#[derive(Debug)]
pub(super) enum Field {
    Fixed(usize),
    /// A partition's error code, which is counted.
    ProduceError,
    Text,
    Records,
    /// Absent before the flexible versions.
    Tags,
    Tagged,
    Array(&'static [Field]),
    Since(i16, &'static Field),
    Before(i16, &'static Field),
}

const UUID: Field = Fixed(16);
/// The frame's length and the correlation id.
const HEAD: Field = Fixed(8);

const PRODUCE: &[Field] = &[
    HEAD,
    Tags,
    Array(&[Before(13, &Text), Since(13, &UUID), Array(PRODUCE_PARTITION), Tags]),
    Since(1, &Fixed(4)), // throttle
];
const PRODUCE_PARTITION: &[Field] = &[
    Fixed(4), // index
    ProduceError,
    Fixed(8),                                  // base offset
    Since(2, &Fixed(8)),                       // append time
    Since(5, &Fixed(8)),                       // log start
    Since(8, &Array(&[Fixed(4), Text, Tags])), // record errors
    Since(8, &Text),                           // message
    Tags,
];

const FETCH: &[Field] = &[
    HEAD,
    Tags,
    Fixed(4 + 2 + 4), // throttle, error, session
    Array(&[UUID, Array(&FETCH_PARTITION), Tags]),
];
/// The walker knows it by its address.
pub(super) static FETCH_PARTITION: [Field; 5] = [
    Fixed(4 + 2 + 3 * 8),      // index, error, three offsets
    Array(&[Fixed(16), Tags]), // aborted transactions
    Fixed(4),                  // preferred replica
    Records,
    Tags,
];

const SHARE_FETCH: &[Field] = &[
    HEAD,
    Tags,
    Fixed(4 + 2),        // throttle, error
    Text,                // message
    Since(1, &Fixed(4)), // lock timeout
    Array(&[UUID, Array(SHARE_FETCH_PARTITION), Tags]),
];
const SHARE_FETCH_PARTITION: &[Field] = &[
    Fixed(4 + 2), // index, error
    Text,
    Fixed(2), // acknowledgement error
    Text,
    Fixed(4 + 4), // leader, epoch
    Tags,
    Records,
    Array(&[Fixed(8 + 8 + 2), Tags]), // acquired records
    Tags,
];

const SHARE_ACKNOWLEDGE: &[Field] = &[
    HEAD,
    Tags,
    Fixed(4 + 2),        // throttle, error
    Text,                // message
    Since(2, &Fixed(4)), // lock timeout
    Array(&[UUID, Array(SHARE_ACKNOWLEDGE_PARTITION), Tags]),
];
const SHARE_ACKNOWLEDGE_PARTITION: &[Field] = &[
    Fixed(4 + 2), // index, error
    Text,
    Fixed(4 + 4), // leader, epoch
    Tags,
    Tags,
];

/// Where a response has what kafgate must read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Unread,
    /// Addresses come first: Metadata, FindCoordinator and DescribeCluster.
    AddressesInFront,
    /// NodeEndpoints come last, as tag 0.
    HintsInTag,
    /// NodeEndpoints come last, as an array before the tags.
    HintsInArray,
    /// An old Produce: no addresses, but error codes to count.
    ErrorsOnly,
}

impl Layout {
    pub fn of(api: Api) -> Self {
        match (api.key, api.version) {
            (api::PRODUCE, 10..) | (api::FETCH, 16..) => Self::HintsInTag,
            (api::PRODUCE, _) => Self::ErrorsOnly,
            (api::SHARE_FETCH | api::SHARE_ACKNOWLEDGE, _) => Self::HintsInArray,
            (api::METADATA | api::FIND_COORDINATOR | api::DESCRIBE_CLUSTER, _) => Self::AddressesInFront,
            _ => Self::Unread,
        }
    }
}

pub(super) fn fields_before_hints(key: i16) -> &'static [Field] {
    match key {
        api::PRODUCE => PRODUCE,
        api::FETCH => FETCH,
        api::SHARE_FETCH => SHARE_FETCH,
        api::SHARE_ACKNOWLEDGE => SHARE_ACKNOWLEDGE,
        _ => &[],
    }
}
