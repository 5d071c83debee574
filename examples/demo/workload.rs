//! Ordinary librdkafka clients. Every count and error is theirs, or the brokers'.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use super::Result;
use super::stage::PARTITIONS;

/// Several, since one client behind a shared address can be lucky.
const PRODUCERS: usize = 4;
const RECORDS_EACH: i32 = 150;
/// librdkafka's own default is five minutes.
const GIVE_UP_AFTER_MS: &str = "4000";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, strum::Display)]
pub enum Acks {
    #[strum(to_string = "all")]
    All,
    #[strum(to_string = "0")]
    None,
}

#[derive(Default)]
pub struct Outcome {
    pub sent: i64,
    /// As the producers report it.
    pub delivered: i64,
    /// As the brokers report it, when asked directly.
    pub stored: i64,
    pub errors: BTreeMap<String, usize>,
}

struct Tally<'a>(&'a Mutex<Outcome>);

impl ClientContext for Tally<'_> {}

impl ProducerContext for Tally<'_> {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let Ok(mut outcome) = self.0.lock() else { return };
        outcome.sent += 1;
        match result {
            Ok(_) => outcome.delivered += 1,
            Err((error, _)) => {
                let name = error.rdkafka_error_code().map_or_else(|| error.to_string(), |code| format!("{code:?}"));
                *outcome.errors.entry(name).or_default() += 1;
            }
        }
    }
}

pub fn produce(through: &str, direct: &str, topic: &str, acks: Acks) -> Result<Outcome> {
    let tally = Mutex::default();
    let mut config = client(through);
    config.set("acks", acks.to_string()).set("message.timeout.ms", GIVE_UP_AFTER_MS);
    let mut producers: Vec<BaseProducer<Tally>> = Vec::new();
    for _ in 0..PRODUCERS {
        let producer: BaseProducer<Tally> = config.create_with_context(Tally(&tally))?;
        for number in 0..RECORDS_EACH {
            let text = format!("record {number}");
            let record = BaseRecord::<(), str>::to(topic).partition(number % PARTITIONS).payload(&text);
            producer.send(record).map_err(|(error, _)| error)?;
        }
        producers.push(producer);
    }
    for producer in producers {
        producer.flush(PATIENCE)?;
    }
    Ok(Outcome { stored: stored(direct, topic)?, ..tally.into_inner().map_err(|_| "a producer panicked")? })
}

/// Nothing tells when acks=0 records have arrived, so this counts until the count stands still.
fn stored(direct: &str, topic: &str) -> Result<i64> {
    let reader: BaseConsumer = client(direct).create()?;
    let count = || {
        (0..PARTITIONS).map(|partition| Ok(reader.fetch_watermarks(topic, partition, PATIENCE)?.1)).sum::<Result<i64>>()
    };
    let mut last = count()?;
    loop {
        std::thread::sleep(Duration::from_millis(200));
        let now = count()?;
        if std::mem::replace(&mut last, now) == now {
            return Ok(now);
        }
    }
}

/// Returns how many records it read.
pub fn consume(through: &str, topic: &str, expected: i64) -> Result<i64> {
    let consumer: BaseConsumer =
        client(through).set("group.id", "demo").set("auto.offset.reset", "earliest").create()?;
    consumer.subscribe(&[topic])?;
    let (start, mut read) = (Instant::now(), 0);
    while read < expected && start.elapsed() < PATIENCE {
        read += i64::from(consumer.poll(Duration::from_millis(100)).transpose()?.is_some());
    }
    Ok(read)
}

/// The map that a client gets when it starts from `bootstrap`.
pub fn brokers(bootstrap: &str) -> Result<BTreeMap<i32, String>> {
    let metadata = client(bootstrap).create::<BaseConsumer>()?.fetch_metadata(None, PATIENCE)?;
    Ok(metadata.brokers().iter().map(|broker| (broker.id(), format!("{}:{}", broker.host(), broker.port()))).collect())
}

fn client(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", bootstrap).set_log_level(RDKafkaLogLevel::Emerg);
    config
}
