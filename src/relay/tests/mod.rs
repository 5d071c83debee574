//! The machine in memory, with `kafka-protocol` as the oracle.

mod responses;
mod samples;
mod sessions;

use std::time::Instant;

use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request};

use super::{Basis, Context, Event, Fault, Purpose, Relay, Step};
use crate::addr::{AdvertisedAddr, HostPort, NodeId};
use crate::config::Limits;
use crate::policy::Refusal;
use crate::routing::{ClusterMap, Extent, OtherCluster};

#[derive(Default)]
struct FakeContext {
    limits: Limits,
    learned: Vec<ClusterMap>,
    produce_errors: Vec<i16>,
}

impl Context for FakeContext {
    fn observe(&mut self, map: ClusterMap, _: Extent) -> Result<impl Fn(NodeId) -> AdvertisedAddr, OtherCluster> {
        self.learned.push(map);
        Ok(|node: NodeId| {
            let (host, port) = samples::gate(node.0);
            AdvertisedAddr(HostPort { host: host.to_string(), port: port as u16 })
        })
    }

    fn id_for_probe(&self) -> Option<u32> {
        None
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn denies(&self, _: i16) -> bool {
        false
    }

    fn apis_not_offered(&self) -> Vec<i16> {
        Vec::new()
    }

    fn oauth_user_claim(&self) -> &str {
        "sub"
    }

    fn claim(&mut self, _: Option<String>) -> Result<(), Refusal> {
        Ok(())
    }

    fn admit(&mut self, _: Basis) -> Result<(), Refusal> {
        Ok(())
    }

    fn may_hold(&mut self, _: usize) -> bool {
        true
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn note(&mut self, event: Event<'_>) {
        if let Event::ProduceError { code } = event {
            self.produce_errors.push(code);
        }
    }
}

struct Session {
    relay: Relay,
    context: FakeContext,
    /// How many more bytes arrive each time that the machine has judged all that it can.
    reads: Vec<usize>,
    /// The most that the machine has asked to see at once.
    most_held: usize,
    last_step: Option<Step>,
}

impl Session {
    fn new(purpose: Purpose, reads: &[usize]) -> Self {
        Self {
            relay: Relay::new(purpose),
            context: FakeContext::default(),
            reads: reads.to_vec(),
            most_held: 0,
            last_step: None,
        }
    }

    fn send(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
        self.drive(bytes, Relay::on_request)
    }

    fn answer(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
        self.drive(bytes, Relay::on_response)
    }

    fn drive(
        &mut self,
        bytes: &[u8],
        judge: impl Fn(&mut Relay, &[u8], &mut FakeContext) -> Result<Step, Fault>,
    ) -> Result<Vec<u8>, Fault> {
        let mut reads = self.reads.iter().cycle();
        let (mut out, mut at, mut arrived, mut need) = (Vec::new(), 0, 0, 1);
        while at < bytes.len() {
            assert!(at + need <= bytes.len(), "it waits for bytes that will never come");
            while arrived < at + need {
                arrived = bytes.len().min(arrived + reads.next().unwrap());
            }
            let step = judge(&mut self.relay, &bytes[at..arrived], &mut self.context)?;
            need = 1;
            match self.last_step.insert(step) {
                Step::Pass(count) => {
                    out.extend_from_slice(&bytes[at..at + *count]);
                    at += *count;
                }
                Step::Replace(count, with) => {
                    out.extend_from_slice(with);
                    at += *count;
                }
                Step::Drop(count) | Step::LoggedIn(count) => at += *count,
                Step::Need(count) => {
                    assert!(at + *count > arrived, "it asks for what it has");
                    need = *count;
                    self.most_held = self.most_held.max(need);
                }
                Step::Hold => break,
            }
        }
        Ok(out)
    }
}

fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as i32).to_be_bytes(), body].concat()
}

fn request<R: Request>(version: i16, correlation_id: i32, body: &R) -> Vec<u8> {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let mut bytes = Vec::new();
    header.with_correlation_id(correlation_id).encode(&mut bytes, R::header_version(version)).unwrap();
    body.encode(&mut bytes, version).unwrap();
    framed(&bytes)
}

fn response<R: Encodable + HeaderVersion>(version: i16, correlation_id: i32, body: &R) -> Vec<u8> {
    let mut bytes = Vec::new();
    ResponseHeader::default()
        .with_correlation_id(correlation_id)
        .encode(&mut bytes, R::header_version(version))
        .unwrap();
    body.encode(&mut bytes, version).unwrap();
    framed(&bytes)
}
