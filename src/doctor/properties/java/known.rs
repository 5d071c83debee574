//! The settings of Kafka 4.4's producer, consumer and admin client.

use crate::doctor::properties::settings::Type::{self, *};
use crate::doctor::properties::settings::{INT, Table};

const ANY_INT: Type = Whole(-INT - 1, INT);

pub const KNOWN: Table = Table(&[
    (
        Text,
        "bootstrap.controllers bootstrap.servers client.id client.rack config.providers group.id group.remote.assignor
         sasl.jaas.config sasl.kerberos.kinit.cmd sasl.kerberos.service.name sasl.mechanism
         sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.sub
         sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.private.key.file
         sasl.oauthbearer.assertion.private.key.passphrase sasl.oauthbearer.assertion.template.file
         sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.credentials.client.secret
         sasl.oauthbearer.expected.audience sasl.oauthbearer.expected.issuer sasl.oauthbearer.jwks.endpoint.url
         sasl.oauthbearer.scope sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name
         sasl.oauthbearer.token.endpoint.url security.providers ssl.cipher.suites ssl.enabled.protocols
         ssl.endpoint.identification.algorithm ssl.key.password ssl.keymanager.algorithm ssl.keystore.certificate.chain
         ssl.keystore.key ssl.keystore.location ssl.keystore.password ssl.keystore.type ssl.protocol ssl.provider
         ssl.secure.random.implementation ssl.trustmanager.algorithm ssl.truststore.certificates ssl.truststore.location
         ssl.truststore.password ssl.truststore.type",
    ),
    (Filled, "group.instance.id transactional.id"),
    (
        Bool,
        "allow.auto.create.topics check.crcs enable.auto.commit enable.idempotence enable.metrics.push
         exclude.internal.topics metadata.cluster.check.enable partitioner.adaptive.partitioning.enable
         partitioner.ignore.keys partitioner.rack.aware sasl.oauthbearer.allow.unverified.audience
         sasl.oauthbearer.allow.unverified.issuer sasl.oauthbearer.assertion.claim.jti.include
         sasl.oauthbearer.header.urlencode transaction.two.phase.commit.enable",
    ),
    (
        Class,
        "key.deserializer key.serializer partitioner.class sasl.client.callback.handler.class
         sasl.login.callback.handler.class sasl.login.class sasl.oauthbearer.jwt.retriever.class
         sasl.oauthbearer.jwt.validator.class ssl.engine.factory.class value.deserializer value.serializer",
    ),
    (Classes, "interceptor.classes metric.reporters partition.assignment.strategy"),
    (
        Whole(0, INT),
        "auto.commit.interval.ms batch.size default.api.timeout.ms delivery.timeout.ms fetch.max.bytes fetch.max.wait.ms
         fetch.min.bytes max.partition.fetch.bytes max.request.size request.timeout.ms retries",
    ),
    (Whole(1, INT), "max.in.flight.requests.per.connection max.poll.interval.ms max.poll.records metrics.num.samples"),
    (Whole(-1, INT), "receive.buffer.bytes send.buffer.bytes"),
    (
        ANY_INT,
        "heartbeat.interval.ms sasl.login.connect.timeout.ms sasl.login.read.timeout.ms
         sasl.oauthbearer.clock.skew.seconds session.timeout.ms transaction.timeout.ms",
    ),
    (
        Whole(0, i64::MAX),
        "bootstrap.resolve.timeout.ms buffer.memory linger.ms max.block.ms metadata.max.age.ms
         metadata.recovery.rebootstrap.trigger.ms metrics.sample.window.ms partitioner.availability.timeout.ms
         reconnect.backoff.max.ms reconnect.backoff.ms retry.backoff.max.ms retry.backoff.ms",
    ),
    (
        Whole(i64::MIN, i64::MAX),
        "connections.max.idle.ms sasl.kerberos.min.time.before.relogin sasl.login.retry.backoff.max.ms
         sasl.login.retry.backoff.ms sasl.oauthbearer.jwks.endpoint.refresh.ms
         sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms sasl.oauthbearer.jwks.endpoint.retry.backoff.ms
         socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms",
    ),
    (Whole(5000, i64::MAX), "metadata.max.idle.ms"),
    (Whole(-1, 9), "compression.gzip.level"),
    (Whole(1, 17), "compression.lz4.level"),
    (Whole(-131_072, 22), "compression.zstd.level"),
    (Whole(0, 900), "sasl.login.refresh.min.period.seconds"),
    (Whole(0, 3600), "sasl.login.refresh.buffer.seconds sasl.oauthbearer.assertion.claim.nbf.seconds"),
    (Whole(0, 86_400), "sasl.oauthbearer.assertion.claim.exp.seconds"),
    (Real(0.5, 1.0), "sasl.login.refresh.window.factor"),
    (Real(0.0, 0.25), "sasl.login.refresh.window.jitter"),
    (Real(-1e9, 1e9), "sasl.kerberos.ticket.renew.jitter sasl.kerberos.ticket.renew.window.factor"),
    (Exact("all -1 0 1"), "acks"),
    (Exact("earliest latest none by_duration:PnDTnHnMnS"), "auto.offset.reset"),
    (Exact("use_all_dns_ips resolve_canonical_bootstrap_servers_only"), "client.dns.lookup"),
    (Exact("none gzip snappy lz4 zstd"), "compression.type"),
    (Exact("read_committed read_uncommitted"), "isolation.level"),
    (Exact("INFO DEBUG TRACE"), "metrics.recording.level"),
    (Word("full incremental"), "buffer.memory.allocation.strategy"),
    (Word("classic consumer"), "group.protocol"),
    (Word("rebootstrap none"), "metadata.recovery.strategy"),
    (Word("RS256 ES256"), "sasl.oauthbearer.assertion.algorithm"),
    (Word("PLAINTEXT SSL SASL_PLAINTEXT SASL_SSL"), "security.protocol"),
    (Exact("implicit explicit"), "share.acknowledgement.mode"),
    (Exact("batch_optimized record_limit"), "share.acquire.mode"),
]);
