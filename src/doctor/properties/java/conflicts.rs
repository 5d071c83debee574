//! Settings that Java takes one by one, and refuses together.

use crate::doctor::properties::remark::Flaw::{NoConsumer, NoProducer};
use crate::doctor::properties::remark::Remark;
use crate::doctor::properties::settings::Settings;

const IDEMPOTENCE: &str = "enable.idempotence";
const IN_FLIGHT: &str = "max.in.flight.requests.per.connection";

pub fn find(settings: &Settings) -> Vec<Remark> {
    let mut found = Vec::new();
    let mut forbid = |holds: bool, flaw, key: &str, other: &str, advice: &str| {
        found.extend(holds.then(|| settings.conflict(flaw, key, other, advice)));
    };

    // Where nothing asks for idempotence, weak acks and no retries turn it off in silence.
    let is_off = settings.is(IDEMPOTENCE, "false");
    if let Some(asks) = settings.any_of(&[IDEMPOTENCE, "transactional.id"]).filter(|_| !is_off) {
        forbid(settings.number_or("acks", -1.0) != -1.0, NoProducer, "acks", asks, "Set acks=all.");
        forbid(settings.is("retries", "0"), NoProducer, "retries", asks, "Remove retries, or set it above 0.");
    }
    let too_many = !is_off && settings.number_or(IN_FLIGHT, 5.0) > 5.0;
    forbid(
        too_many,
        NoProducer,
        IN_FLIGHT,
        IDEMPOTENCE,
        "Set it to 5 or less. Before Kafka 4.0, Java gave up idempotence instead.",
    );
    let is_transactional = settings.has("transactional.id");
    forbid(is_off && is_transactional, NoProducer, IDEMPOTENCE, "transactional.id", "Set enable.idempotence=true.");

    let least = settings.number_or("linger.ms", 5.0) + settings.number_or("request.timeout.ms", 30_000.0);
    let advice = format!("Set delivery.timeout.ms to at least linger.ms plus request.timeout.ms, which is {least}.");
    let too_short = settings.number_or("delivery.timeout.ms", least) < least.min(i32::MAX.into());
    forbid(too_short, NoProducer, "delivery.timeout.ms", "request.timeout.ms", &advice);
    let two_phase = "transaction.two.phase.commit.enable";
    let has_limit = settings.is(two_phase, "true") && settings.has("transaction.timeout.ms");
    forbid(has_limit, NoProducer, "transaction.timeout.ms", two_phase, "Remove one of them.");

    if settings.is("group.protocol", "consumer") {
        for key in ["session.timeout.ms", "heartbeat.interval.ms", "partition.assignment.strategy"] {
            let is_set = settings.get(key).is_some_and(|value| !value.is_empty());
            forbid(is_set, NoConsumer, key, "group.protocol", "Remove it: in that protocol the brokers decide.");
        }
    } else if settings.need("group.protocol").is_ok() {
        let assignor = settings.get("group.remote.assignor").is_some_and(|name| !name.is_empty());
        forbid(assignor, NoConsumer, "group.remote.assignor", "group.protocol", "Set group.protocol=consumer.");
        let too_rare =
            settings.number_or("heartbeat.interval.ms", 3000.0) >= settings.number_or("session.timeout.ms", 45_000.0);
        let advice = "Keep the heartbeat (3000 by default) below the session's timeout (45000).";
        forbid(too_rare, NoConsumer, "heartbeat.interval.ms", "session.timeout.ms", advice);
    }
    if settings.is("group.id", "") {
        found.push(settings.remark(
            NoConsumer,
            "group.id",
            "sets an empty group.id",
            "Name a group, or remove the line.",
        ));
    }
    found
}
