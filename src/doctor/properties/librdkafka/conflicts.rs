//! Settings that librdkafka takes one by one, and refuses together.

use crate::doctor::properties::remark::Flaw::{NoConsumer, NoProducer, Refused};
use crate::doctor::properties::remark::Remark;
use crate::doctor::properties::settings::{Settings, Type};

const IDEMPOTENCE: &str = "enable.idempotence";
const TRANSACTIONAL: &str = "transactional.id";
const STRATEGY: &str = "partition.assignment.strategy";

pub fn find(settings: &Settings) -> Vec<Remark> {
    let mut found = [of_producer(settings), of_consumer(settings)].concat();
    let (most, first) = ("reconnect.backoff.max.ms", "reconnect.backoff.ms");
    if settings.number_or(most, 10_000.0) < settings.number_or(first, 100.0) {
        let advice = "Keep reconnect.backoff.ms (100 by default) at or below reconnect.backoff.max.ms (10000).";
        found.push(settings.conflict(Refused, most, first, advice));
    }
    if settings.has("ssl.keystore.location") && !settings.has("ssl.keystore.password") {
        let seen = "sets ssl.keystore.location with no password, which librdkafka refuses";
        found.push(settings.remark(Refused, "ssl.keystore.location", seen, "Set ssl.keystore.password."));
    }
    found
}

fn of_producer(settings: &Settings) -> Vec<Remark> {
    let over = |key: &str, limit: f64| settings.number_or(key, limit) > limit;
    let mut found = Vec::new();
    let mut forbid = |holds: bool, key: &str, other: &str, advice: &str| {
        found.extend(holds.then(|| settings.conflict(NoProducer, key, other, advice)));
    };
    let asks = if settings.has(TRANSACTIONAL) { TRANSACTIONAL } else { IDEMPOTENCE };
    if settings.has(TRANSACTIONAL) || settings.is(IDEMPOTENCE, "true") {
        forbid(settings.is(IDEMPOTENCE, "false"), IDEMPOTENCE, asks, "Set enable.idempotence=true.");
        forbid(over("acks", -1.0), "acks", asks, "Set acks=all.");
        forbid(settings.is("retries", "0"), "retries", asks, "Remove that line, or set it above 0.");
        forbid(settings.is("queuing.strategy", "lifo"), "queuing.strategy", asks, "Set it to fifo.");
        for (key, most) in
            [("max.in.flight.requests.per.connection", 5.0), ("queue.buffering.backpressure.threshold", 1.0)]
        {
            forbid(over(key, most), key, asks, &format!("Set it to at most {most}."));
        }
    } else {
        let gapless = "enable.gapless.guarantee";
        forbid(settings.is(gapless, "true"), gapless, IDEMPOTENCE, "Set enable.idempotence=true.");
    }
    let mut delivery = settings.number_or("delivery.timeout.ms", 300_000.0);
    if settings.has(TRANSACTIONAL) {
        let limit = settings.number_or("transaction.timeout.ms", 60_000.0);
        delivery = settings.number_or("delivery.timeout.ms", limit);
        for (key, most) in [("delivery.timeout.ms", limit), ("socket.timeout.ms", limit + 100.0)] {
            forbid(over(key, most), key, "transaction.timeout.ms", &format!("Set it to at most {most}."));
        }
    }
    let lingers = delivery > 0.0 && settings.number_or("linger.ms", 0.0) >= delivery;
    forbid(lingers, "linger.ms", "delivery.timeout.ms", &format!("Set it below {delivery}."));
    if over("acks", 1.0) {
        let seen = format!("sets {}, and brokers refuse every record with it", settings.quote("acks"));
        found.push(settings.remark(NoProducer, "acks", seen, "Set acks=all."));
    }
    found
}

fn of_consumer(settings: &Settings) -> Vec<Remark> {
    let mut found = Vec::new();
    let mut at_least = |key: &str, default: f64, other: &str, least: f64| {
        let advice = format!("Set {key} to at least {least}, or lower {other}.");
        found.extend(
            (settings.number_or(key, default) < least).then(|| settings.conflict(NoConsumer, key, other, &advice)),
        );
    };
    let message = settings.number_or("message.max.bytes", 1e6);
    at_least("fetch.max.bytes", message, "message.max.bytes", message);
    let queued = settings.number_or("queued.max.messages.kbytes", 65_536.0) * 1024.0;
    let response = settings.number_or("fetch.max.bytes", queued.min(52_428_800.0).max(message)) + 512.0;
    // Producers set this one too, and any value suits them.
    let producers = ["acks", "retries", "linger.ms", "enable.idempotence", "transactional.id", "compression.type"];
    if settings.has("group.id") || settings.any_of(&producers).is_none() {
        at_least("receive.message.max.bytes", response, "fetch.max.bytes", response);
    }
    if settings.is("group.protocol", "consumer") {
        let advice = "Remove it: in that protocol the brokers decide.";
        let keys = ["session.timeout.ms", "heartbeat.interval.ms", "group.protocol.type", STRATEGY];
        let keys = keys.into_iter().filter(|key| settings.has(key));
        found.extend(keys.map(|key| settings.conflict(NoConsumer, key, "group.protocol", advice)));
    } else {
        at_least(
            "max.poll.interval.ms",
            300_000.0,
            "session.timeout.ms",
            settings.number_or("session.timeout.ms", 45_000.0),
        );
    }
    let mut refuse = |key: &str, advice: &str| {
        found.push(settings.remark(NoConsumer, key, format!("sets {}", settings.quote(key)), advice));
    };
    if !(1.0..=1e8).contains(&settings.number_or("fetch.min.bytes", 1.0)) {
        refuse("fetch.min.bytes", "Write a number from 1 to 100000000.");
    }
    let is_eager = |name: &str| Type::Exact("range roundrobin").allows_word(name.trim());
    if settings.get(STRATEGY).is_some_and(|names| names != "cooperative-sticky" && !names.split(',').all(is_eager)) {
        refuse(STRATEGY, "Write cooperative-sticky alone, or range, roundrobin or both.");
    }
    found
}
