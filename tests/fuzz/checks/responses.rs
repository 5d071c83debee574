//! Whatever a broker sends, and however it is split, a client finds no address but kafgate's in it.

use bytes::Bytes;
use kafgate::addr::HostPort;
use kafgate::config::Limits;
use kafgate::relay::{Purpose, Relay};
use kafka_protocol::messages::{self as m, ApiKey, ResponseHeader};
use kafka_protocol::protocol::Decodable;

use super::choices::Choices;
use super::context::{FakeContext, endpoint};
use super::driver::{Flow, SECRET, assert_no_secret_in, frames};
use super::frame::{Request, request_frame};
use super::samples::{self, Node, Nodes, WITH_ADDRESSES};

/// Returns how many addresses reached the client.
pub fn check(input: &[u8]) -> usize {
    let mut choices = Choices(input);
    // A low limit sends short responses down the path of long ones.
    let held_response_size = choices.pick(&[1 << 20, 1500, 200]);
    let chunk = choices.pick(&[1 << 20, 1, 2, 3, 7, 64]);
    let (mut requests, mut responses, mut intact) = (Vec::new(), Vec::new(), true);
    for _ in 0..choices.pick(&[1, 1, 2, 3]) {
        let (request, response) = exchange(&mut choices);
        let sent = choices.damage(&response);
        intact &= sent == response;
        requests.push(request);
        responses.extend(sent);
    }

    let relayed = |chunk| {
        let (mut relay, mut context) =
            (Relay::new(Purpose::Proxy), FakeContext::with_limits(Limits { held_response_size, ..Limits::default() }));
        let (mut up, mut down) = (Flow::default(), Flow::default());
        (up.input, down.input) = (requests.concat(), responses.clone());
        up.run(1 << 20, 0, |shown| relay.on_request(shown, &mut context));
        down.run(chunk, held_response_size, |shown| relay.on_response(shown, &mut context));
        assert!(!intact || down.ended || !relay.owes_response(), "a whole response is stuck");
        down
    };
    let (whole, split) = (relayed(1 << 20), relayed(chunk));
    assert!(frames(&whole.output).eq(frames(&split.output)), "the outcome depends on how the bytes were split");
    if intact {
        assert!(!split.ended || held_response_size < 1500, "a valid response was refused");
        assert_no_secret_in(&split.output);
    }

    let mut addresses = 0;
    for (request, frame) in requests.iter().zip(frames(&split.output)) {
        let read = addresses_in(&samples::parse(request), frame);
        assert!(read.is_some() || !intact, "a valid response was invalid");
        for (node, host, port) in read.into_iter().flatten().filter(|(_, host, _)| !host.is_empty()) {
            assert_eq!(HostPort::new(&host, port as u16), endpoint(node));
            addresses += 1;
        }
    }
    addresses
}

fn exchange(choices: &mut Choices) -> (Vec<u8>, Vec<u8>) {
    if choices.byte() % 16 == 15 {
        let request = request_frame(choices.pick(&[0, 3, 5]), 1, None, &m::ApiVersionsRequest::default());
        let offer = m::api_versions_response::ApiVersion::default().with_max_version(99);
        let response = m::ApiVersionsResponse::default().with_api_keys(vec![offer; 3]);
        return (request.clone(), samples::parse(&request).response_frame(&response));
    }
    let key = choices.pick(&WITH_ADDRESSES);
    let versions = Vec::from_iter((key.valid_versions().min..=key.valid_versions().max).rev());
    let request = samples::request(key, choices.pick(&versions));
    let count = choices.pick(&[1, 2, 3]);
    let mut node = |_| (choices.byte() as i32, Node::new(&format!("{}{SECRET}", "k".repeat(choices.byte())), 9092));
    let nodes: Nodes = (0..count).map(&mut node).collect();
    let records = Bytes::from(vec![choices.byte() as u8; choices.pick(&[0, 1, 126, 127, 300, 2000])]);
    let response = samples::response(&samples::parse(&request), "cluster", &nodes, &records);
    (request, response)
}

/// Node, host and port of each address, as a client reads them. `None` if it cannot read the response.
fn addresses_in(request: &Request, frame: &[u8]) -> Option<Vec<(i32, String, i32)>> {
    let (key, version) = (ApiKey::try_from(request.key).unwrap(), request.version);
    let body = &mut Bytes::copy_from_slice(&frame[4..]);
    let header = ResponseHeader::decode(body, key.response_header_version(version)).ok()?;
    assert_eq!(header.correlation_id, request.correlation_id);
    macro_rules! read {
        ($response:ident . $list:ident . $id:ident) => {
            Vec::from_iter(
                m::$response::decode(body, version)
                    .ok()?
                    .$list
                    .iter()
                    .map(|it| (it.$id.0, it.host.to_string(), it.port)),
            )
        };
    }
    Some(match key {
        ApiKey::Metadata => read!(MetadataResponse.brokers.node_id),
        ApiKey::FindCoordinator if version < 4 => {
            let response = m::FindCoordinatorResponse::decode(body, version).ok()?;
            vec![(response.node_id.0, response.host.to_string(), response.port)]
        }
        ApiKey::FindCoordinator => read!(FindCoordinatorResponse.coordinators.node_id),
        ApiKey::DescribeCluster => read!(DescribeClusterResponse.brokers.broker_id),
        ApiKey::Produce => read!(ProduceResponse.node_endpoints.node_id),
        ApiKey::Fetch => read!(FetchResponse.node_endpoints.node_id),
        ApiKey::ShareFetch => read!(ShareFetchResponse.node_endpoints.node_id),
        ApiKey::ShareAcknowledge => read!(ShareAcknowledgeResponse.node_endpoints.node_id),
        _ => Vec::new(),
    })
}
