//! The settings of librdkafka 2.16 that take text. Where Java has one of a setting's names, that name comes first.

use crate::doctor::properties::settings::Type::*;
use crate::doctor::properties::settings::{INT, Table};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;
const MILLION: i64 = 1_000_000;

pub const GLOBAL: Table = Table(&[
    (
        Text,
        "bootstrap.servers|metadata.broker.list broker.version.fallback builtin.features client.id client.rack
         client.software.name client.software.version group.id group.instance.id group.protocol.type
         group.remote.assignor https.ca.location https.ca.pem partition.assignment.strategy plugin.library.paths
         sasl.kerberos.keytab sasl.kerberos.kinit.cmd sasl.kerberos.principal sasl.kerberos.service.name
         sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.sub
         sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.jwt.template.file
         sasl.oauthbearer.assertion.private.key.file sasl.oauthbearer.assertion.private.key.passphrase
         sasl.oauthbearer.assertion.private.key.pem sasl.oauthbearer.config sasl.oauthbearer.extensions
         sasl.oauthbearer.client.credentials.client.id|sasl.oauthbearer.client.id
         sasl.oauthbearer.client.credentials.client.secret|sasl.oauthbearer.client.secret
         sasl.oauthbearer.scope sasl.oauthbearer.sub.claim.name sasl.oauthbearer.token.endpoint.url sasl.password
         sasl.username share.acknowledgement.mode ssl.ca.certificate.stores ssl.ca.location ssl.ca.pem
         ssl.certificate.location ssl.certificate.pem ssl.cipher.suites ssl.crl.location ssl.curves.list ssl.engine.id
         ssl.engine.location ssl.key.location ssl.key.password ssl.key.pem ssl.keystore.location ssl.keystore.password
         ssl.providers ssl.sigalgs.list topic.blacklist transactional.id",
    ),
    (Filled, "sasl.mechanism|sasl.mechanisms"),
    (
        Bool,
        "allow.auto.create.topics api.version.request check.crcs delivery.report.only.error enable.auto.commit
         enable.auto.offset.store enable.gapless.guarantee enable.idempotence enable.metrics.push enable.partition.eof
         enable.random.seed enable.sasl.oauthbearer.unsecure.jwt enable.sparse.connections
         enable.ssl.certificate.verification log.connection.close log.queue log.thread.name
         sasl.oauthbearer.assertion.claim.jti.include socket.keepalive.enable socket.nagle.disable
         topic.metadata.refresh.sparse",
    ),
    (
        Whole(0, INT),
        "connections.max.idle.ms enabled_events fetch.min.bytes metadata.recovery.rebootstrap.trigger.ms
         queue.buffering.max.messages retries|message.send.max.retries sasl.oauthbearer.assertion.claim.nbf.seconds",
    ),
    (
        Whole(1, INT),
        "batch.size max.poll.records queue.buffering.max.kbytes sasl.oauthbearer.assertion.claim.exp.seconds",
    ),
    (Whole(1000, INT), "receive.message.max.bytes socket.connection.setup.timeout.ms transaction.timeout.ms"),
    (Whole(0, INT - 512), "fetch.max.bytes"),
    (Whole(0, 1000 * MILLION), "message.copy.max.bytes"),
    (Whole(1, 1000 * MILLION), "max.partition.fetch.bytes|fetch.message.max.bytes"),
    (Whole(1000, 1000 * MILLION), "message.max.bytes"),
    (Whole(0, 100 * MILLION), "socket.receive.buffer.bytes socket.send.buffer.bytes"),
    (Whole(1, 10 * MILLION), "queued.min.messages"),
    (Whole(1, INT / 1024), "queued.max.messages.kbytes"),
    (Whole(0, MILLION), "socket.max.fails"),
    (
        Whole(1, MILLION),
        "batch.num.messages max.in.flight.requests.per.connection|max.in.flight queue.buffering.backpressure.threshold",
    ),
    (Whole(0, 7 * DAY), "api.version.fallback.ms"),
    (
        Whole(0, DAY),
        "auto.commit.interval.ms broker.address.ttl sasl.kerberos.min.time.before.relogin statistics.interval.ms",
    ),
    (Whole(1, DAY), "max.poll.interval.ms metadata.max.age.ms"),
    (Whole(-1, HOUR), "topic.metadata.refresh.interval.ms"),
    (
        Whole(0, HOUR),
        "reconnect.backoff.jitter.ms reconnect.backoff.max.ms reconnect.backoff.ms topic.metadata.propagation.max.ms",
    ),
    (Whole(1, HOUR), "coordinator.query.interval.ms heartbeat.interval.ms session.timeout.ms"),
    (Whole(0, 900_000), "sticky.partitioning.linger.ms"),
    (Whole(10, 900_000), "metadata.request.timeout.ms"),
    (Whole(0, 300_000), "fetch.error.backoff.ms fetch.queue.backoff.ms fetch.wait.max.ms"),
    (Whole(1, 300_000), "api.version.request.timeout.ms retry.backoff.max.ms retry.backoff.ms"),
    (Whole(10, 300_000), "socket.timeout.ms"),
    (Whole(1, 60_000), "socket.blocking.max.ms topic.metadata.refresh.fast.interval.ms"),
    (Whole(0, 1000), "topic.metadata.refresh.fast.cnt"),
    (Whole(0, 128), "internal.termination.signal"),
    (Whole(0, 7), "log_level"),
    (Real(0.0, 900_000.0), "linger.ms|queue.buffering.max.ms"),
    (Word("any v4 v6"), "broker.address.family"),
    (Word("use_all_dns_ips resolve_canonical_bootstrap_servers_only"), "client.dns.lookup"),
    (Word("none gzip snappy lz4 zstd"), "compression.type|compression.codec"),
    (Word("classic consumer"), "group.protocol"),
    (Word("read_committed read_uncommitted"), "isolation.level"),
    (Word("rebootstrap none"), "metadata.recovery.strategy"),
    (Word("none file broker"), "offset.store.method"),
    (Word("RS256 ES256"), "sasl.oauthbearer.assertion.algorithm"),
    (Word("client_credentials urn:ietf:params:oauth:grant-type:jwt-bearer"), "sasl.oauthbearer.grant.type"),
    (Word("none azure_imds aws_iam"), "sasl.oauthbearer.metadata.authentication.type"),
    (Word("default oidc"), "sasl.oauthbearer.method"),
    (Word("plaintext ssl sasl_plaintext sasl_ssl"), "security.protocol"),
    (Word("https none"), "ssl.endpoint.identification.algorithm"),
    (
        Words(
            "generic broker topic metadata feature queue msg protocol cgrp security fetch interceptor plugin consumer \
             admin eos mock assignor conf telemetry all",
        ),
        "debug",
    ),
]);

/// These may also have `topic.` before them.
pub const TOPIC: Table = Table(&[
    (Text, "offset.store.path"),
    (Bool, "auto.commit.enable|enable.auto.commit produce.offset.report"),
    (Whole(-1, 1000), "acks|request.required.acks"),
    (Whole(0, INT), "delivery.timeout.ms|message.timeout.ms"),
    (Whole(1, 900_000), "request.timeout.ms"),
    (Whole(-1, 12), "compression.level"),
    (Whole(10, DAY), "auto.commit.interval.ms"),
    (Whole(-1, DAY), "offset.store.sync.interval.ms"),
    (Whole(0, MILLION), "consume.callback.max.messages"),
    (Word("earliest smallest beginning latest largest end error"), "auto.offset.reset"),
    (Word("none gzip snappy lz4 zstd inherit"), "compression.type|compression.codec"),
    (Word("file broker"), "offset.store.method"),
    (Word("fifo lifo"), "queuing.strategy"),
    (Exact("random consistent consistent_random murmur2 murmur2_random fnv1a fnv1a_random"), "partitioner"),
]);

/// What to do about settings of Java's that start like this.
pub const JAVAS: [(&str, &str); 3] = [
    ("sasl.jaas.config", "Set sasl.username and sasl.password."),
    ("ssl.truststore.", "Set ssl.ca.location to a PEM file."),
    ("ssl.keystore.type", "Remove the line: ssl.keystore.location is always PKCS#12."),
];
