"""Lines that both clients are given. Each has its own idea of many."""

from .broker import PORTS, seed
from .case import case
from .certificates import HOST


def seeds():
    port = PORTS["open"]
    one = f"{HOST}:{port}"
    lists = [HOST, f"PLAINTEXT://{one}", f"SSL://{one}", f"{one},", f"{one} , {one}", f"{one} {one}", f"{one};{one}"]
    lists += [f"{one},{HOST}", f"nowhere.test:1,{one}", f"{HOST}:99999", f"{one}/", f"[{one}]", one.upper(), ""]
    for client in "java", "librdkafka":
        for each in lists:
            yield case(client, f"seeds {each!r}", f"bootstrap.servers={each}")


# A bar or a line end parts two files, and a space two lines.
SETTINGS = """
    acks=all | acks=ALL | acks=-1 | acks=0 | acks=1 | acks=2 | acks=one | acks= | acks=01 | acks="all" | Acks=9
    request.required.acks=0 | topic.request.required.acks=0 | topic.acks=none | acks=x acks=all | acks=all acks=x
    retries=0 | retries=-1 | retries=+3 | retries=3.0 | retries=0x10 | retries=2147483648 | acks=all retries=0
    enable.idempotence=TRUE | enable.idempotence=1 | enable.idempotence=yes | enable.idempotence=f
    enable.idempotence=true retries=0 | enable.idempotence=true acks=1 | enable.idempotence=false acks=1 retries=0
    enable.idempotence=true message.send.max.retries=0 | enable.idempotence=true acks=0 request.required.acks=all
    enable.idempotence=true acks=all request.required.acks=0 | enable.idempotence=true max.in.flight=6
    max.in.flight.requests.per.connection=6 | acks=1 max.in.flight.requests.per.connection=6
    enable.idempotence=false max.in.flight.requests.per.connection=6 | max.in.flight.requests.per.connection=0
    transactional.id=@ID@ | transactional.id=@ID@ acks=1 | transactional.id=@ID@ enable.idempotence=false
    transactional.id=@ID@ delivery.timeout.ms=120000 | transactional.id=@ID@ retries=0 | enable.gapless.guarantee=true
    linger.ms=5ms | linger.ms=0.5 | linger.ms=-1 | delivery.timeout.ms=30000 | delivery.timeout.ms=30005
    linger.ms=40000 delivery.timeout.ms=40000 | request.timeout.ms=200000 | request.timeout.ms=1000000
    batch.size=16K | batch.size=0 | message.max.bytes=999 | message.max.bytes=2000000 fetch.max.bytes=1000000
    compression.type=gzip | compression.type=GZIP | compression.type=zip | compression.codec=lz4
    compression.gzip.level=0 | compression.gzip.level=-1 | share.acknowledgement.mode=EXPLICIT
    share.acquire.mode=RECORD_LIMIT
    auto.offset.reset=earliest | auto.offset.reset=Earliest | auto.offset.reset=smallest | auto.offset.reset=none
    auto.offset.reset=error | auto.offset.reset=by_duration:PT1H | auto.offset.reset=by_duration:1h
    enable.auto.commit=False | enable.auto.commit=0 | enable.auto.commit=off | isolation.level=READ_COMMITTED
    group.id= | group.id=g session.timeout.ms=3000 | group.id=g max.poll.interval.ms=10000 | max.poll.records=0
    group.id=g group.protocol=CONSUMER | group.id=g group.protocol=consumer session.timeout.ms=10000
    group.id=g group.remote.assignor=range | fetch.min.bytes=0 | receive.message.max.bytes=1000000
    group.id=g partition.assignment.strategy=range | group.id=g partition.assignment.strategy=range,cooperative-sticky
    group.id=g partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor
    partition.assignment.strategy=sticky | partitioner=murmur2 | partitioner=Murmur2 | reconnect.backoff.ms=20000
    key.serializer=StringSerializer | key.serializer=org.apache.kafka.common.serialization.StringSerializer
    security.protocol=plaintext | security.protocol=TLS | security.protocol= | client.dns.lookup=default
    client.id= | no.such.setting=1 | debug=broker,topic | debug=everything | metrics.recording.level=info
    ssl.truststore.location=absent.jks | ssl.ca.location=absent.pem | ssl.keystore.location=absent.p12
"""


def settings():
    for lines in SETTINGS.strip().replace("\n", "|").split("|"):
        for client in "java", "librdkafka":
            yield case(client, lines.strip(), seed("open"), *lines.split())


def cases():
    yield from seeds()
    yield from settings()
