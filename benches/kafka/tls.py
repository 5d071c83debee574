"""Java and librdkafka clients and a real broker with TLS on both legs: direct, through kafgate and through its peers.

LAB_BINARY=target/release/kafgate tests/run --exec python benches/kafka/tls.py
"""

import argparse
import json
import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import tls_proxies
from lab import INGRESS, Cluster, Java, Zone, add_host, properties, tools
from perf_tools import LARGE_BATCHES, Tools
from routes import BROKER_SETTINGS, Route, Step, Turn, compare, delete_topics, describe_machine, take_steps, use_reno
from tls_proxies import BEHIND_HAPROXY, PROXY_NAME, TLS, Files
from with_librdkafka import Librdkafka

PEERS = {
    "haproxy": tls_proxies.haproxy,
    "kafka-proxy": tls_proxies.kafka_proxy,
    "kroxylicious": tls_proxies.kroxylicious,
}
CIPHER = "TLS_AES_256_GCM_SHA384"
# librdkafka has no setting for the ciphers of TLS 1.3.
OPENSSL_CONFIG = f"""\
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Ciphersuites = {CIPHER}
Groups = X25519:P-256
"""
# Only the optimizing compiler uses the processor's instructions for AES-GCM.
JVM_FLAGS = ["-XX:TieredStopAtLevel=4"]
# Large enough that Python is not what limits librdkafka.
RECORD_SIZE = 4096
RECORDS, ROUND_TRIPS = 40_000, 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--size", type=float, default=1, help="a factor on the number of records")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every sample")
    for peer in PEERS:
        default = os.environ.get(f"BENCH_{peer.upper().replace('-', '_')}", peer)
        parser.add_argument(f"--{peer}", dest=peer, metavar="PATH", default=default)
    options = parser.parse_args()

    print(machine := describe_machine())
    files, folder = Files.issue(), tools.scratch("tls")
    (folder / "openssl.cnf").write_text(OPENSSL_CONFIG)
    os.environ["OPENSSL_CONF"] = str(folder / "openssl.cnf")
    trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": files.ca}
    client = {"security.protocol": "SSL", "ssl.cipher.suites": CIPHER, **trust}
    client_file = properties.write(folder / "client.properties", client)
    broker = {"ssl.keystore.type": "PEM", "ssl.keystore.location": files.both, "ssl.cipher.suites": CIPHER}
    add_host(PROXY_NAME, INGRESS)
    use_reno(None)

    with ExitStack() as stack:
        settings = BROKER_SETTINGS | broker
        cluster = Cluster(ids=[1], listeners=[TLS, BEHIND_HAPROXY], properties=settings, jvm_flags=JVM_FLAGS)
        kafka, zone = stack.enter_context(cluster), stack.enter_context(Zone(reaches_brokers=True))
        use_reno(zone)
        java = stack.enter_context(Java(zone, JVM_FLAGS))
        routes = [Route("direct", kafka.seeds(TLS.name)), tls_proxies.kafgate(kafka, files)]
        for peer, start in PEERS.items():
            if program := shutil.which(vars(options)[peer]):
                routes.append(start(program, kafka, files))
            else:
                print(f"{peer} is missing: give its path with --{peer}")
        for proxy in filter(None, (route.proxy for route in routes)):
            stack.enter_context(proxy)

        def turn(route: Route) -> Turn:
            with_java, with_c = Tools(java, route.bootstrap, client_file), Librdkafka(zone, route.bootstrap, files.ca)
            records, round_trips = (max(10, int(count * options.size)) for count in (RECORDS, ROUND_TRIPS))
            size, topics = records * RECORD_SIZE, [kafka.topic(replicas=1) for _ in range(3)]
            steps: list[Step] = [
                ("Java, produce", size, partial(with_java.produce, topics[0], records, RECORD_SIZE, LARGE_BATCHES)),
                ("Java, consume", size, partial(with_java.consume, topics[0], records)),
                ("Java, producer to consumer", 0, partial(with_java.end_to_end, topics[0], round_trips)),
                ("librdkafka, produce", size, partial(with_c.produce, topics[1], records, RECORD_SIZE)),
                ("librdkafka, consume", size, partial(with_c.consume, topics[1], records)),
                ("librdkafka, producer to consumer", 0, partial(with_c.end_to_end, topics[2], round_trips)),
            ]
            yield from take_steps(route, steps)
            delete_topics(kafka, *topics)

        # Unmeasured, for the JVMs' compilers.
        for route in routes:
            list(turn(route))
        samples = compare("TLS on both legs", routes, turn, options.turns)
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "TLS on both legs": samples}, indent=2))


if __name__ == "__main__":
    main()
