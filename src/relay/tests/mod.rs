//! The relay in memory, with `kafka-protocol` as the oracle.

#[allow(dead_code)]
#[path = "../../../tests/support/context.rs"]
mod context;
mod responses;
mod samples;
mod sessions;

use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request};

use super::{Fault, Purpose, Relay, Step};
use context::FakeContext;

struct Session {
    relay: Relay,
    context: FakeContext,
    /// How many more bytes arrive each time that the relay has judged all that it can.
    reads: Vec<usize>,
    /// The most that the relay has asked to see at once.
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
