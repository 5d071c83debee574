//! A check that lacked its facts has not passed.

use strum::VariantArray;

use super::Judge;
use crate::doctor::facts::Gap;
use crate::doctor::words::named;
use crate::doctor::{Code, Step};

const SEEDS_ONLY: &str = "Names, ports and TLS were checked for the seeds only. The rest needs the client's own login, \
    certificate or TLS algorithms.";

impl Judge<'_> {
    fn not_found(&self, codes: &[Code]) -> Vec<Code> {
        codes.iter().copied().filter(|&code| !self.verdict.has(code)).collect()
    }

    pub(super) fn gaps(&mut self) {
        use Code::*;
        if self.facts.source.is_none() {
            let mut codes = self.not_found(Code::VARIANTS);
            codes.retain(|code| code.step() != Step::Client);
            return self.verdict.skip(&codes, if self.is_shut_out() { SEEDS_ONLY } else { "No seed answered." });
        }
        let silent = self.facts.probes.iter().filter(|probe| probe.answers().next().is_none());
        let silent: Vec<_> = silent.flat_map(|probe| self.facts.topology.brokers_at(&probe.addr)).collect();
        if !silent.is_empty() {
            let later = [
                WrongBroker,
                MixedClusters,
                Certificate,
                TlsMismatch,
                NotKafka,
                ControllerPort,
                SaslRequired,
                ClientRefused,
                MissingApi,
                ConnectionLimit,
                LoginFailed,
                AcceptedThenClosed,
                Unreachable,
            ];
            let reason =
                format!("One fault can hide another at {}, where no connection worked.", named("broker", silent));
            self.verdict.skip(&self.not_found(&later), reason);
        }
        let of_topics = [
            OffsetsLost,
            LagNearRetention,
            ShortRetention,
            UnderReplicated,
            SingleReplica,
            MinIsr,
            UncleanElection,
            HangingTransaction,
            StalledConsumer,
        ];
        let named_topic = [&[UnknownTopic][..], &of_topics].concat();
        for ((gap, why), subjects) in &self.facts.gaps {
            let (codes, what, noun): (&[Code], _, _) = match gap {
                Gap::TopicList => (&of_topics, "partitions", "topic"),
                Gap::Topic => (&named_topic, "partitions", "topic"),
                Gap::Retention => (&[LagNearRetention, ShortRetention], "retention", "topic"),
                Gap::MinInSync => (&[MinIsr], "settings", "topic"),
                Gap::UncleanElection => (&[UncleanElection], "settings", "topic"),
                Gap::TopicSettings => {
                    (&[LagNearRetention, ShortRetention, MinIsr, UncleanElection], "settings", "topic")
                }
                Gap::BrokerSettings => (&[NoCoordinator], "settings", "broker"),
                Gap::Offsets => {
                    (&[OffsetsLost, LagNearRetention, HangingTransaction, StalledConsumer], "offsets", "topic")
                }
                Gap::Sizes => (&[LagNearRetention, ShortRetention], "size", "topic"),
                Gap::GroupList => {
                    (&[OffsetsLost, LagNearRetention, StalledConsumer, Rebalancing, IdleMembers], "groups", "broker")
                }
                Gap::Group => (
                    &[OffsetsLost, LagNearRetention, UnknownGroup, StalledConsumer, Rebalancing, IdleMembers],
                    "state",
                    "group",
                ),
                Gap::GroupMembers => (&[StalledConsumer, Rebalancing, IdleMembers], "members", "group"),
                Gap::GroupOffsets => (&[OffsetsLost, LagNearRetention, StalledConsumer], "offsets", "group"),
                Gap::Producers => (&[HangingTransaction], "open transactions", "topic"),
                Gap::Hold => (&[CutConnections], "long-lived connections", "broker"),
            };
            let reason = match subjects.is_empty() {
                true => why.clone(),
                false => format!("Could not see the {what} of {}: {why}.", named(noun, subjects)),
            };
            self.verdict.skip(codes, reason);
        }
        if self.facts.is_leaderless() {
            let reason = "A leaderless cluster keeps its copies elsewhere than in the replicas that it lists.";
            self.verdict.skip(&[NoCoordinator, SingleReplica, MinIsr, UncleanElection], reason);
        }
        if self.examination.watch.is_zero() {
            self.verdict.skip(&[StalledConsumer, Rebalancing], "Groups were not watched, because --watch is 0.");
        }
        if self.examination.hold.is_none() {
            self.verdict.skip(
                &[CutConnections],
                "It is slow, so it runs on request: --hold 6m outlasts the usual idle timeouts.",
            );
        }
    }
}
