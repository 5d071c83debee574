//! What `doctor` says of clusters and proxies that real Kafka cannot stand in for.

use std::net::SocketAddr;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
use kafka_protocol::messages::{
    ApiKey, DescribeConfigsRequest, DescribeConfigsResponse, DescribeGroupsResponse, ListGroupsResponse,
    ListOffsetsRequest, ListOffsetsResponse, TopicName,
};
use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::support::{Cluster, Link, Reply, Request, Sasl, Setup, text};

const LOGIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanisms=PLAIN\nsasl.username=app\nsasl.password=pw";

/// A broker before Kafka 4.4 with no groups. Broker N leads partition N of `orders`, and `serves` those that it answers for.
fn as_kafka(request: &Request, link: &Link, serves: impl Fn(i32) -> bool) -> Reply {
    match ApiKey::try_from(request.key).unwrap() {
        ApiKey::Metadata => {
            let map = link.broker.map();
            let partitions = map.nodes.keys().map(|&id| {
                let partition = MetadataResponsePartition::default().with_partition_index(id).with_leader_id(id.into());
                partition.with_replica_nodes(vec![id.into()]).with_isr_nodes(vec![id.into()])
            });
            let orders = MetadataResponseTopic::default().with_name(Some(TopicName(text("orders"))));
            request.reply(&map.metadata().with_topics(vec![orders.with_partitions(partitions.collect())]))
        }
        ApiKey::ListOffsets => {
            let topics = request.body::<ListOffsetsRequest>().topics.into_iter().map(|topic| {
                let partitions = topic.partitions.iter().map(|asked| {
                    let error =
                        if serves(asked.partition_index) { 0 } else { ResponseError::NotLeaderOrFollower.code() };
                    let answer = ListOffsetsPartitionResponse::default().with_partition_index(asked.partition_index);
                    answer.with_error_code(error).with_offset(0)
                });
                ListOffsetsTopicResponse::default().with_partitions(partitions.collect()).with_name(topic.name)
            });
            request.reply(&ListOffsetsResponse::default().with_topics(topics.collect()))
        }
        ApiKey::DescribeConfigs => {
            let only = DescribeConfigsResourceResult::default()
                .with_name(text("min.insync.replicas"))
                .with_value(Some(text("1")));
            let results = request.body::<DescribeConfigsRequest>().resources.into_iter().map(|asked| {
                DescribeConfigsResult::default()
                    .with_resource_name(asked.resource_name)
                    .with_configs(vec![only.clone()])
            });
            request.reply(&DescribeConfigsResponse::default().with_results(results.collect()))
        }
        ApiKey::ListGroups => request.reply(&ListGroupsResponse::default()),
        ApiKey::DescribeGroups => request.reply(&DescribeGroupsResponse::default()),
        _ => Reply::Usual,
    }
}

/// `first` sees each request before the broker does.
fn kafka(ids: &[i32], first: impl Fn(&Request, &Link) -> Option<Reply> + Send + Sync + 'static) -> Cluster {
    let cluster = Cluster::start(ids);
    cluster.brokers().iter().for_each(|broker| broker.offer(ApiKey::ApiVersions as i16, 0, 4));
    cluster.on_any(move |request, link| {
        first(request, link).unwrap_or_else(|| as_kafka(request, link, |partition| partition == link.broker.id))
    });
    cluster
}

fn denying(apis: &str) -> String {
    format!("cluster.deny_apis = [{apis}]")
}

fn all_at_first_address(cluster: &Cluster) {
    let shared = cluster.broker(1).addr;
    cluster.edit_map(|map| map.nodes.values_mut().for_each(|node| *node = shared.into()));
}

struct Report(Value);

fn doctor_with(seeds: &[SocketAddr], client: &str, flags: &str) -> Report {
    let sandbox = Sandbox::new();
    sandbox.write("client.properties", client);
    let seeds = seeds.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(",");
    let outcome =
        sandbox.run(&format!("doctor -b {seeds} --json --timeout 30s --command-config client.properties{flags}"));
    let report = Report(serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.all())));
    assert_eq!(outcome.code, i32::from(report.faults().contains("error")));
    report
}

fn doctor(cluster: &Cluster) -> Report {
    doctor_with(&[cluster.broker(1).addr], "client.id=app", "")
}

impl Report {
    fn list(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.0[key].as_array().unwrap().iter()
    }

    /// The errors and warnings, but for the one copy that these topics have.
    fn faults(&self) -> String {
        let faults =
            self.list("findings").filter(|each| each["severity"] != "info" && each["code"] != "single-replica");
        faults
            .map(|each| format!("{} {}", each["severity"], each["code"]).replace('"', ""))
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[track_caller]
    fn says(&self, code: &str, words: &[&str]) {
        let finding = self.list("findings").find(|each| each["code"] == code);
        crate::assert_holds(&finding.unwrap_or_else(|| panic!("no {code} in {}", self.0)).to_string(), words);
    }

    #[track_caller]
    fn skips(&self, code: &str, words: &str) {
        assert!(!self.passes(code), "{}", self.0);
        let skips = self.list("skipped").filter(|skip| skip["codes"].as_array().unwrap().contains(&code.into()));
        crate::assert_holds(&skips.map(Value::to_string).collect::<String>(), &[words]);
    }

    fn passes(&self, code: &str) -> bool {
        self.list("passed").any(|passed| passed == code)
    }
}

#[test]
fn brokers_that_serve_any_partition_may_share_an_address_or_not() {
    for shares in [true, false] {
        let cluster = kafka(&[1, 2, 3], |request, link| Some(as_kafka(request, link, |_| true)));
        if shares {
            all_at_first_address(&cluster);
        }
        let report = doctor(&cluster);
        assert_eq!(report.faults(), "");
        report.says("leaderless", &["leaderless = true"]);
        report.skips("single-replica", "leaderless");
        assert!(report.passes("shared-address") && report.passes("hanging-transaction"), "{}", report.0);
        assert!(report.list("brokers").all(|broker| broker["status"] == "leaderless"));
    }
}

#[test]
fn real_leaders_behind_one_address_are_an_error() {
    let cluster = kafka(&[1, 2, 3], |_, _| None);
    all_at_first_address(&cluster);
    assert_eq!(doctor(&cluster).faults(), "error shared-address");
}

#[test]
fn a_broker_that_disowns_its_partitions_is_the_wrong_one_and_nothing_passes_unread() {
    let cluster = kafka(&[1], |request, link| Some(as_kafka(request, link, |_| false)));
    let report = doctor(&cluster);
    assert_eq!(report.faults(), "error wrong-broker");
    for code in ["offsets-lost", "short-retention", "min-isr", "no-coordinator", "hanging-transaction", "rebalancing"] {
        report.skips(code, "");
    }
}

#[test]
fn a_balancer_that_closes_some_connections_delays_clients_and_is_a_warning() {
    let cluster = kafka(&[1, 2], |_, link| (link.broker.id == 2 && link.index % 3 == 1).then_some(Reply::Close));
    assert_eq!(doctor(&cluster).faults(), "warning accepted-then-closed");
}

/// Through a kafgate with these settings.
fn doctor_through(cluster: &Cluster, settings: &str, client: &str) -> Report {
    let kafgate = Setup::new(cluster).with(settings).start();
    doctor_with(&[kafgate.bootstrap()], client, "")
}

fn only(entry: &str) -> String {
    format!("[cluster]\nunlisted_clients = 'deny'\nclient = [{{ name = 'team', {entry} }}]")
}

#[test]
fn a_client_that_kafgate_rules_out_by_its_address_is_told_where_to_look() {
    for settings in [&only("from = ['192.0.2.0/24']"), "cluster.allow = ['192.0.2.0/24']"] {
        let report = doctor_through(&kafka(&[1], |_, _| None), settings, "client.id=app");
        assert_eq!(report.faults(), "error accepted-then-closed");
        report.says("accepted-then-closed", &["connection limit", "allow", "client entry", "kafgate check --client"]);
    }
}

#[test]
fn a_client_without_the_login_that_kafgate_wants_is_told_so() {
    let report = doctor_through(&kafka(&[1], |_, _| None), &only("user = 'app'"), "client.id=app");
    assert_eq!(report.faults(), "error accepted-then-closed");
    report.says("accepted-then-closed", &["answers ApiVersions", "clients that log in", "kafgate check --client"]);
}

#[test]
fn a_user_that_kafgate_refuses_is_no_wrong_password() {
    let cluster = kafka(&[1, 2], |_, _| None);
    cluster.require_sasl(Sasl::plain("app", "pw"));
    let report = doctor_through(&cluster, &only("user = 'billing'"), LOGIN);
    assert_eq!(report.faults(), "error client-refused");
    report.says("client-refused", &["this user may not connect", "kafgate check --client"]);
    report.skips("login-failed", "");
    assert_eq!(doctor_through(&cluster, &only("user = 'app'"), LOGIN).faults(), "");
}

#[test]
fn an_entrys_limit_that_only_doctor_exceeds_is_no_fault() {
    let entry = only("from = ['127.0.0.0/8'], sessions = 2");
    assert_eq!(doctor_through(&kafka(&[1, 2], |_, _| None), &entry, "client.id=app").faults(), "");
}

#[test]
fn a_seed_that_refuses_the_login_stops_a_client_although_another_works() {
    let (cluster, plain) = (kafka(&[1], |_, _| None), kafka(&[1], |_, _| None));
    cluster.require_sasl(Sasl::plain("app", "pw"));
    assert_eq!(doctor_with(&[cluster.broker(1).addr, plain.broker(1).addr], LOGIN, "").faults(), "error login-failed");
}

#[test]
fn an_api_that_every_client_needs_is_an_error_that_names_deny_apis() {
    for api in ["Produce", "Fetch"] {
        let report = doctor_through(&kafka(&[1, 2], |_, _| None), &denying(&format!("'{api}'")), "client.id=app");
        assert_eq!(report.faults(), "error missing-api");
        report.says("missing-api", &[&format!("does not offer {api}"), "deny_apis"]);
    }
    let entry = only("from = ['127.0.0.0/8'], deny_apis = ['Metadata']");
    let report = doctor_through(&kafka(&[1, 2], |_, _| None), &entry, "client.id=app");
    assert_eq!(report.faults(), "error missing-api");
    report.says("missing-api", &["does not offer Metadata", "deny_apis"]);
}

#[test]
fn a_check_whose_api_is_not_offered_is_not_checked() {
    let cluster = kafka(&[1, 2], |_, _| None);
    let kafgate = Setup::new(&cluster).with(denying("'DescribeConfigs', 'ListOffsets', 'ListGroups'")).start();
    let report = doctor_with(&[kafgate.bootstrap()], "client.id=app", " --group billing --topic orders");
    assert_eq!(report.faults(), "warning missing-api");
    report.skips("wrong-broker", "DescribeConfigs is not offered");
    report.skips("short-retention", "DescribeConfigs is not offered");
    report.skips("hanging-transaction", "ListOffsets is not offered");
    report.skips("rebalancing", "ListGroups is not offered");
    report.skips("unknown-group", "not every coordinator listed its groups");
}

#[test]
fn a_setting_that_the_broker_does_not_report_is_not_checked() {
    let report = doctor(&kafka(&[1, 2], |_, _| None));
    assert!(report.faults().is_empty() && report.passes("min-isr") && report.passes("wrong-broker"), "{}", report.0);
    report.skips("short-retention", "does not report retention.ms");
    report.skips("unclean-election", "does not report unclean.leader.election.enable");
    report.skips("no-coordinator", "does not report offsets.topic.replication.factor");
}
