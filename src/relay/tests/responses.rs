//! Each of the seven responses, at every version, under any split of its bytes.

use std::fmt::Debug;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::samples::{Address, Samples, gate, real};
use super::*;
use crate::relay::responses::HELD_WHOLE;
use crate::wire::api::{Api, newest_version};
use crate::wire::{Walked, Walker};

#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    large: bool,
    reads: Vec<usize>,
}

fn cases() -> impl Strategy<Value = Case> {
    let read = prop_oneof![1..4usize, 1..300usize, 1..100_000usize];
    (any::<u64>(), prop::bool::weighted(0.3), prop::collection::vec(read, 1..6)).prop_map(|(seed, large, reads)| Case {
        seed,
        large,
        reads,
    })
}

/// Takes the hints and the filler out of a response, for those APIs that have hints.
type Strip<R> = fn(&mut R) -> (usize, &mut std::collections::BTreeMap<i32, Bytes>);

fn check<R: Request + Default>(case: &Case, sample: fn(&mut Samples) -> R::Response, strip: Option<Strip<R::Response>>)
where
    R::Response: PartialEq + Debug,
{
    assert_eq!(newest_version(R::KEY), Some(R::VERSIONS.max), "the oracle must know every version that is offered");
    for version in R::VERSIONS.min..=R::VERSIONS.max {
        let make = |address: Address| {
            sample(&mut Samples { random: fastrand::Rng::with_seed(case.seed), version, address, large: case.large })
        };
        let mut session = Session::new(Purpose::Proxy, &case.reads);
        let mut asked = request(version, -7, &R::default());
        if R::KEY == 0 {
            asked = request(version, -7, &ProduceRequest::default().with_acks(-1));
        }
        assert_eq!(session.send(&asked.repeat(2)).unwrap(), asked.repeat(2));

        let sent = response(version, -7, &make(real));
        let both = session.answer(&sent.repeat(2)).unwrap();
        let (first, second) = both.split_at(both.len() / 2);
        assert!(first == second && !session.relay.owes_response());
        assert!(session.most_held <= HELD_WHOLE);
        match strip.filter(|_| sent.len() > HELD_WHOLE) {
            None => assert!(first == response(version, -7, &make(gate)), "v{version}"),
            Some(strip) => {
                assert_eq!((first.len(), &first[..4]), (sent.len(), &sent[..4]));
                let (mut got, mut expected) = (decode::<R::Response>(version, first), make(real));
                let (hints, tags) = strip(&mut got);
                let own_tags = strip(&mut expected).1;
                tags.retain(|tag, bytes| own_tags.contains_key(tag) || bytes.iter().any(|&byte| byte != 0));
                assert!(hints == 0 && got == expected, "v{version}");
            }
        }
    }
}

/// So no look at a large response's two ends can stand in for the walk, however much of them it takes in.
#[test]
fn hints_are_found_in_a_response_whose_two_ends_are_those_of_one_without() {
    let (end, (host, port)) = (200_000, real(1));
    let without = |middle| response(17, 1, &fetch_of(&[300_000, middle, 100_000]));
    let hint = fetch_response::NodeEndpoint::default().with_host(host.clone()).with_port(port);
    let imitation = Bytes::from(without(end)).slice(without(end).len() - end..);
    let with = response(
        17,
        1,
        &fetch_of(&[300_000, end, 0]).with_node_endpoints(vec![hint]).with_unknown_tagged_field(5, imitation),
    );
    let without = without(end + with.len() - without(end).len());
    assert!(with[..end] == without[..end] && with[with.len() - end..] == without[with.len() - end..]);

    let mut session = Session::new(Purpose::Proxy, &[4096]);
    session.send(&request(17, 1, &FetchRequest::default())).unwrap();
    assert!(!session.answer(&with).unwrap().windows(host.len()).any(|bytes| bytes == host.as_bytes()));
}

/// One topic, with records of these sizes that end as a response without hints does.
fn fetch_of(sizes: &[usize]) -> FetchResponse {
    let partition = |&size| fetch_response::PartitionData::default().with_records(Some(vec![0; size].into()));
    let topic =
        fetch_response::FetchableTopicResponse::default().with_partitions(sizes.iter().map(partition).collect());
    FetchResponse::default().with_responses(vec![topic])
}

#[test]
fn a_fetch_with_no_room_after_its_last_records_passes_at_its_first_bytes() {
    for size in [40_000, HELD_WHOLE, 1 << 20] {
        let (mut session, sent) = (Session::new(Purpose::Proxy, &[1]), response(17, 1, &fetch_of(&[0, 20, size])));
        session.send(&request(17, 1, &FetchRequest::default())).unwrap();
        assert_eq!(session.relay.on_response(&sent[..200], &mut session.context).unwrap(), Step::Pass(sent.len()));
        assert!(!session.relay.owes_response());
    }
}

/// A topic's tags lie as deep in a fetch as its partitions do.
#[test]
fn a_topics_unknown_tags_pass_even_if_they_read_like_partitions() {
    let (host, port) = real(1);
    let hint = fetch_response::NodeEndpoint::default().with_host(host.clone()).with_port(port);
    for (records, tag_size) in [0, HELD_WHOLE].into_iter().flat_map(|records| (0..64).map(move |size| (records, size)))
    {
        let mut sent = fetch_of(&[records]).with_node_endpoints(vec![hint.clone()]);
        sent.responses[0].unknown_tagged_fields.extend((1..=3).map(|tag| (tag, Bytes::from(vec![0; tag_size]))));
        let mut session = Session::new(Purpose::Proxy, &[4096]);
        session.send(&request(17, 1, &FetchRequest::default())).unwrap();
        let got = session.answer(&response(17, 1, &sent));
        let got = got.unwrap_or_else(|fault| panic!("tags of {tag_size} bytes: {fault}"));
        let FetchResponse { responses, node_endpoints, .. } = decode(17, &got);
        assert!(responses == sent.responses && node_endpoints.iter().all(|hint| hint.host != host), "{tag_size}");
    }
}

fn decode<R: Decodable + HeaderVersion>(version: i16, frame: &[u8]) -> R {
    let mut bytes = Bytes::copy_from_slice(&frame[4..]);
    ResponseHeader::decode(&mut bytes, R::header_version(version)).unwrap();
    let body = R::decode(&mut bytes, version).unwrap();
    assert_eq!(bytes.remaining(), 0, "bytes after the body break clients");
    body
}

macro_rules! strip {
    () => {
        Some(|response| (std::mem::take(&mut response.node_endpoints).len(), &mut response.unknown_tagged_fields))
    };
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(9092), failure_persistence: None, ..Config::default() })]

    #[test]
    fn metadata_changes_only_in_its_addresses(case in cases()) {
        check::<MetadataRequest>(&case, Samples::metadata, None);
    }

    #[test]
    fn find_coordinator_changes_only_in_its_good_entries(case in cases()) {
        check::<FindCoordinatorRequest>(&case, Samples::find_coordinator, None);
    }

    #[test]
    fn describe_cluster_changes_only_in_its_addresses(case in cases()) {
        check::<DescribeClusterRequest>(&case, Samples::describe_cluster, None);
    }

    #[test]
    fn produce_hints_are_rewritten_or_blanked(case in cases()) {
        check::<ProduceRequest>(&case, Samples::produce, strip!());
    }

    #[test]
    fn fetch_hints_are_rewritten_or_blanked(case in cases()) {
        check::<FetchRequest>(&case, Samples::fetch, strip!());
    }

    #[test]
    fn share_fetch_hints_are_rewritten_or_blanked(case in cases()) {
        check::<ShareFetchRequest>(&case, Samples::share_fetch, strip!());
    }

    #[test]
    fn share_acknowledge_hints_are_rewritten_or_blanked(case in cases()) {
        check::<ShareAcknowledgeRequest>(&case, Samples::share_acknowledge, strip!());
    }

    /// With a port that is a multiple of 256 and no rack, hints end in the same three zeros as a response without any.
    #[test]
    fn only_a_fetch_with_nothing_after_its_last_records_passes_without_a_look_at_its_end(
        case in cases(),
        sizes in prop::collection::vec(prop_oneof![0..9usize, 30_000..70_000usize], 1..4),
        hints in prop_oneof![Just(0), Just(1), Just(15_000)],
        extra in 0..10,
    ) {
        let (host, _) = real(1);
        let hint = fetch_response::NodeEndpoint::default().with_host(host.clone()).with_port(36 * 256);
        let (mut sent, zeros) = (fetch_of(&sizes).with_node_endpoints(vec![hint; hints]), Bytes::from(vec![0; sizes[0]]));
        let topic = &mut sent.responses[0];
        match extra {
            0 => _ = topic.partitions.last_mut().unwrap().unknown_tagged_fields.insert(9, zeros),
            1 => _ = topic.unknown_tagged_fields.insert(9, zeros),
            2 => _ = sent.unknown_tagged_fields.insert(9, zeros),
            3 => sent.responses.push(Default::default()),
            _ => {}
        }
        let frame = response(17, 1, &sent);
        let walked = Walker::new(Api { key: 1, version: 17 }).walk(&frame, frame.len(), |_| {}).unwrap();
        prop_assert_eq!(walked == Walked::NoRoomForHints, hints == 0 && extra > 3);

        let mut session = Session::new(Purpose::Proxy, &case.reads);
        session.send(&request(17, 1, &FetchRequest::default())).unwrap();
        let got = session.answer(&frame).unwrap();
        let FetchResponse { responses, node_endpoints, .. } = decode(17, &got);
        prop_assert!(responses == sent.responses && node_endpoints.iter().all(|hint| hint.host != host));
        prop_assert_eq!(node_endpoints.len(), if frame.len() <= HELD_WHOLE { hints } else { 0 });
        prop_assert!(hints > 0 || got == frame);
    }

    #[test]
    fn every_produce_error_is_counted_once(case in cases(), version in 3..=13i16) {
        let mut samples = Samples { random: fastrand::Rng::with_seed(case.seed), version, address: real, large: case.large };
        let sent = samples.produce();
        let mut session = Session::new(Purpose::Proxy, &case.reads);
        session.send(&request(version, 1, &ProduceRequest::default().with_acks(1))).unwrap();
        session.answer(&response(version, 1, &sent)).unwrap();
        let codes = sent.responses.iter().flat_map(|topic| &topic.partition_responses).map(|partition| partition.error_code);
        prop_assert_eq!(session.context.produce_errors, codes.filter(|&code| code != 0).collect::<Vec<_>>());
    }
}

#[test]
fn filler_fits_a_gap_of_every_size() {
    // The sizes cross both totals that a size varint skips.
    for host_size in (1..200).chain(16_350..16_400) {
        let endpoint = fetch_response::NodeEndpoint::default().with_host("h".repeat(host_size).into()).with_port(1);
        let records = fetch_response::PartitionData::default().with_records(Some(vec![0; HELD_WHOLE].into()));
        let topic = fetch_response::FetchableTopicResponse::default().with_partitions(vec![records]);
        let sent =
            response(16, 1, &FetchResponse::default().with_responses(vec![topic]).with_node_endpoints(vec![endpoint]));
        let mut session = Session::new(Purpose::Proxy, &[1 << 20]);
        session.send(&request(16, 1, &FetchRequest::default())).unwrap();
        let got = session.answer(&sent).unwrap();
        assert_eq!(got.len(), sent.len());
        assert!(decode::<FetchResponse>(16, &got).node_endpoints.is_empty());
    }
}
