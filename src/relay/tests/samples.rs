//! Random responses of the seven APIs. One seed gives one response, with whichever addresses it is asked for.

use std::collections::BTreeMap;

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

pub type Address = fn(i32) -> (StrBytes, i32);

pub fn real(node: i32) -> (StrBytes, i32) {
    (format!("secret-{}.internal", "k".repeat(node as usize % 140)).into(), 9092)
}

pub fn gate(node: i32) -> (StrBytes, i32) {
    let endpoint = super::context::endpoint(node);
    (endpoint.host.into(), endpoint.port.into())
}

pub struct Samples {
    pub random: Rng,
    pub version: i16,
    pub address: Address,
    /// Large enough to be streamed.
    pub large: bool,
}

macro_rules! hints {
    ($samples:expr, $module:ident) => {
        $samples.some(4, |samples| {
            let (node, host, port) = samples.node();
            let endpoint = $module::NodeEndpoint::default().with_node_id(node).with_host(host).with_port(port);
            endpoint.with_rack(samples.text_if(true)).with_unknown_tagged_fields(samples.tags(true))
        })
    };
}

impl Samples {
    pub fn metadata(&mut self) -> MetadataResponse {
        let (version, flexible) = (self.version, self.version >= 9);
        let brokers = self.some(5, |samples| {
            let (node, host, port) = samples.node();
            let broker = metadata_response::MetadataResponseBroker::default().with_node_id(node).with_host(host);
            broker
                .with_port(port)
                .with_rack(samples.text_if(version >= 1))
                .with_unknown_tagged_fields(samples.tags(flexible))
        });
        let topics = self
            .many(|samples| metadata_response::MetadataResponseTopic::default().with_name(Some(samples.text().into())));
        let response = MetadataResponse::default().with_brokers(brokers).with_topics(topics);
        response.with_cluster_id(self.text_if(version >= 2)).with_unknown_tagged_fields(self.tags(flexible))
    }

    pub fn find_coordinator(&mut self) -> FindCoordinatorResponse {
        let response = FindCoordinatorResponse::default().with_unknown_tagged_fields(self.tags(self.version >= 3));
        if self.version < 4 {
            let (error, (node, host, port)) = self.coordinator();
            return response.with_error_code(error).with_node_id(node).with_host(host).with_port(port);
        }
        response.with_coordinators(self.some(5, |samples| {
            let (error, (node, host, port)) = samples.coordinator();
            let entry =
                find_coordinator_response::Coordinator::default().with_key(samples.text()).with_error_code(error);
            let entry =
                entry.with_node_id(node).with_host(host).with_port(port).with_error_message(samples.text_if(true));
            entry.with_unknown_tagged_fields(samples.tags(true))
        }))
    }

    pub fn describe_cluster(&mut self) -> DescribeClusterResponse {
        let brokers = self.some(5, |samples| {
            let (node, host, port) = samples.node();
            let broker =
                describe_cluster_response::DescribeClusterBroker::default().with_broker_id(node).with_host(host);
            let broker = broker.with_port(port).with_rack(samples.text_if(true));
            broker
                .with_is_fenced(samples.version >= 2 && samples.random.bool())
                .with_unknown_tagged_fields(samples.tags(true))
        });
        let response = DescribeClusterResponse::default().with_brokers(brokers).with_cluster_id(self.text());
        response.with_error_message(self.text_if(true)).with_unknown_tagged_fields(self.tags(true))
    }

    pub fn produce(&mut self) -> ProduceResponse {
        use produce_response::*;
        let (version, flexible) = (self.version, self.version >= 9);
        let topics = self.many(|samples| {
            let partitions = samples.some(3, |samples| {
                let errors = samples.some(if version >= 8 { 3 } else { 1 }, |samples| {
                    BatchIndexAndErrorMessage::default()
                        .with_batch_index_error_message(samples.text_if(true))
                        .with_unknown_tagged_fields(samples.tags(flexible))
                });
                let mut partition = PartitionProduceResponse::default().with_error_code(samples.random.i16(0..2) * 6);
                if version >= 10 && samples.random.bool() {
                    partition.current_leader.leader_id = BrokerId(7);
                }
                partition.with_record_errors(errors).with_error_message(samples.text_if(version >= 8))
            });
            let name = if version < 13 { samples.text() } else { StrBytes::default() };
            let topic = TopicProduceResponse::default().with_name(name.into()).with_partition_responses(partitions);
            topic.with_unknown_tagged_fields(samples.tags(flexible))
        });
        let hints = if version >= 10 { hints!(self, produce_response) } else { Vec::new() };
        ProduceResponse::default()
            .with_responses(topics)
            .with_node_endpoints(hints)
            .with_unknown_tagged_fields(self.tags(flexible))
    }

    pub fn fetch(&mut self) -> FetchResponse {
        use fetch_response::*;
        let (version, flexible) = (self.version, self.version >= 12);
        let topics = self.some(3, |samples| {
            let partitions = samples.some(4, |samples| {
                let aborted = samples.some(3, |samples| {
                    AbortedTransaction::default().with_unknown_tagged_fields(samples.tags(flexible))
                });
                let mut partition =
                    PartitionData::default().with_aborted_transactions(samples.random.bool().then_some(aborted));
                if flexible && samples.random.bool() {
                    partition.current_leader.leader_id = BrokerId(7);
                }
                let records = samples.records();
                partition
                    .with_records(samples.random.bool().then_some(records))
                    .with_unknown_tagged_fields(samples.tags(flexible))
            });
            FetchableTopicResponse::default()
                .with_partitions(partitions)
                .with_unknown_tagged_fields(samples.tags(flexible))
        });
        let hints = if version >= 16 { hints!(self, fetch_response) } else { Vec::new() };
        FetchResponse::default()
            .with_responses(topics)
            .with_node_endpoints(hints)
            .with_unknown_tagged_fields(self.tags(flexible))
    }

    pub fn share_fetch(&mut self) -> ShareFetchResponse {
        use share_fetch_response::*;
        let topics = self.some(3, |samples| {
            let partitions = samples.some(4, |samples| {
                let acquired = samples
                    .some(3, |samples| AcquiredRecords::default().with_unknown_tagged_fields(samples.tags(true)));
                let leader = LeaderIdAndEpoch::default().with_unknown_tagged_fields(samples.tags(true));
                let partition =
                    PartitionData::default().with_error_message(samples.text_if(true)).with_current_leader(leader);
                let partition = partition
                    .with_acknowledge_error_message(samples.text_if(true))
                    .with_records(Some(samples.records()));
                partition.with_acquired_records(acquired).with_unknown_tagged_fields(samples.tags(true))
            });
            ShareFetchableTopicResponse::default()
                .with_partitions(partitions)
                .with_unknown_tagged_fields(samples.tags(true))
        });
        let response = ShareFetchResponse::default().with_error_message(self.text_if(true)).with_responses(topics);
        response.with_node_endpoints(hints!(self, share_fetch_response)).with_unknown_tagged_fields(self.tags(true))
    }

    pub fn share_acknowledge(&mut self) -> ShareAcknowledgeResponse {
        use share_acknowledge_response::*;
        let topics = self.many(|samples| {
            let partitions = samples.some(3, |samples| {
                let leader = LeaderIdAndEpoch::default().with_unknown_tagged_fields(samples.tags(true));
                PartitionData::default().with_error_message(samples.text_if(true)).with_current_leader(leader)
            });
            ShareAcknowledgeTopicResponse::default()
                .with_partitions(partitions)
                .with_unknown_tagged_fields(samples.tags(true))
        });
        let response =
            ShareAcknowledgeResponse::default().with_error_message(self.text_if(true)).with_responses(topics);
        response
            .with_node_endpoints(hints!(self, share_acknowledge_response))
            .with_unknown_tagged_fields(self.tags(true))
    }

    fn some<T>(&mut self, below: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..below)).map(|_| make(self)).collect()
    }

    fn many<T>(&mut self, make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        self.some(if self.large { 1500 } else { 4 }, make)
    }

    fn node(&mut self) -> (BrokerId, StrBytes, i32) {
        let node = self.random.i32(0..);
        let (host, port) = (self.address)(node);
        (BrokerId(node), host, port)
    }

    fn coordinator(&mut self) -> (i16, (BrokerId, StrBytes, i32)) {
        if self.random.u8(..4) == 0 { (15, (BrokerId(-1), StrBytes::default(), -1)) } else { (0, self.node()) }
    }

    fn text(&mut self) -> StrBytes {
        "t".repeat(self.random.usize(..200)).into()
    }

    fn text_if(&mut self, allowed: bool) -> Option<StrBytes> {
        (allowed && self.random.bool()).then(|| self.text())
    }

    fn records(&mut self) -> Bytes {
        vec![self.random.u8(..); self.random.usize(..if self.large { 150_000 } else { 200 })].into()
    }

    /// Tag 127 is the first that kafgate would choose as filler.
    fn tags(&mut self, allowed: bool) -> BTreeMap<i32, Bytes> {
        // Zeros can be read as nearly any field, so a walk that goes astray in them goes on.
        let tag = |samples: &mut Self| {
            let zeros = Bytes::from(vec![0; samples.random.usize(..64)]);
            let bytes = if samples.random.bool() { zeros } else { samples.text().into_bytes() };
            ([9, 10, 11, 127, 300][samples.random.usize(..5)], bytes)
        };
        let below = if self.random.u8(..4) == 0 { 8 } else { 2 };
        self.some(if allowed { below } else { 1 }, tag).into_iter().collect()
    }
}
