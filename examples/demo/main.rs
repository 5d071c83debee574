//! kafgate with no Kafka to install: `cargo run --example demo`.
//!
//! The brokers are librdkafka's embedded cluster. The clients are librdkafka's, and the proxy is the real one.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/settings.rs"]
mod settings;
mod stage;
mod workload;

use std::error::Error;
use std::io::{self, Write};

use clap::Parser;
use comfy_table::{Table, presets};
use stage::{Arrangement, Kafka, Proxy};
use workload::{Acks, Outcome};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const TOPIC: &str = "demo";

/// Shows what kafgate does, on an embedded cluster of three brokers
#[derive(Parser)]
struct Args {
    /// Exit at the end, and do not stay up for other clients
    #[arg(long)]
    once: bool,
}

/// What stays up at the end. The proxy is dropped first.
pub struct Demo {
    pub proxy: Proxy,
    _kafka: Kafka,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let demo = show(&mut io::stdout())?;
    if !args.once {
        let address = &demo.proxy.bootstrap;
        println!("\nThe proxy stays up until Ctrl-C. In another terminal, try:\n");
        println!("  kcat -b {address} -L");
        println!("  echo hello | kcat -b {address} -t {TOPIC} -P");
        println!("  kcat -b {address} -t {TOPIC} -C -e");
        demo.proxy.await_interrupt()?;
    }
    demo.proxy.stop();
    Ok(())
}

pub fn show(out: &mut impl Write) -> Result<Demo> {
    let kafka = Kafka::start()?;
    writeln!(out, "Three brokers, and clients that may reach only one ingress address.")?;
    writeln!(out, "The same clients send through each arrangement; those that fail take a few seconds to give up.\n")?;
    contrast(&kafka, out)?;

    let proxy = Proxy::start(&kafka, Arrangement::PerBroker)?;
    addresses(&kafka, &proxy, out)?;
    kafka.create_topic(TOPIC)?;
    let sent = workload::produce(&proxy.bootstrap, &kafka.bootstrap(), TOPIC, Acks::All)?;
    let read = workload::consume(&proxy.bootstrap, TOPIC, sent.stored)?;
    writeln!(
        out,
        "\nThrough those endpoints, {} records went into \"{TOPIC}\", and a consumer group read {read}.",
        sent.stored
    )?;
    Ok(Demo { proxy, _kafka: kafka })
}

fn contrast(kafka: &Kafka, out: &mut impl Write) -> Result<()> {
    let direct = kafka.bootstrap();
    let mut trials = Vec::new();
    for arrangement in [Arrangement::SharedVip, Arrangement::FloatingVip, Arrangement::PerBroker] {
        for acks in [Acks::All, Acks::None] {
            let topic = format!("{}-acks-{acks}", arrangement.name());
            kafka.create_topic(&topic)?;
            trials.push((arrangement, acks, topic, Proxy::start_aside(kafka, arrangement)?));
        }
    }
    let outcomes: Vec<Result<Outcome>> = std::thread::scope(|scope| {
        let start = |(_, acks, topic, proxy): &'_ (Arrangement, Acks, String, Proxy)| {
            let (acks, topic, through, direct) = (*acks, topic.clone(), proxy.bootstrap.clone(), &direct);
            scope.spawn(move || workload::produce(&through, direct, &topic, acks))
        };
        let running: Vec<_> = trials.iter().map(start).collect();
        running.into_iter().map(|trial| trial.join().map_err(|_| "a producer panicked")?).collect()
    });

    let mut rows = Vec::new();
    for ((arrangement, acks, _, proxy), outcome) in trials.into_iter().zip(outcomes) {
        proxy.stop();
        let Outcome { sent, delivered, stored, errors } = outcome?;
        let errors: Vec<String> = errors.iter().map(|(error, count)| format!("{count} {error}")).collect();
        let remark =
            if stored < delivered { format!("none, yet {} are lost", delivered - stored) } else { errors.join(", ") };
        rows.push(vec![
            arrangement.name().to_owned(),
            acks.to_string(),
            sent.to_string(),
            delivered.to_string(),
            stored.to_string(),
            remark,
        ]);
    }
    writeln!(out, "{}\n", table(&["ARRANGEMENT", "ACKS", "SENT", "DELIVERED", "REALLY STORED", "ERRORS"], rows))?;
    writeln!(
        out,
        "A record must go to the broker that leads its partition, and a shared address leads to any broker."
    )?;
    writeln!(out, "So kafgate gives each broker an endpoint, and writes those into the map that clients ask for:\n")?;
    Ok(())
}

fn addresses(kafka: &Kafka, proxy: &Proxy, out: &mut impl Write) -> Result<()> {
    let (before, after) = (workload::brokers(&kafka.bootstrap())?, workload::brokers(&proxy.bootstrap)?);
    let rows =
        before.into_iter().map(|(id, real)| vec![id.to_string(), real, after.get(&id).cloned().unwrap_or_default()]);
    Ok(writeln!(out, "{}", table(&["BROKER", "ASKED DIRECTLY", "ASKED THROUGH KAFGATE"], rows.collect()))?)
}

fn table(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 1)));
    table.trim_fmt()
}
