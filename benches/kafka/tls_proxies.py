"""Each proxy with TLS on both legs, in front of one broker, with the settings of the synthetic benchmark."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab import INGRESS, Cluster, Kafgate, Listener, Process, pki, tools
from lab.process import is_listening
from routes import Route

PROXY_NAME = "proxy.example.com"
# The broker of the lab's first cluster.
BROKER_NAME = "broker1.c1.internal"
KAFGATE_PORT, HAPROXY_PORT, KAFKA_PROXY_PORT, KROXYLICIOUS_PORT = 9092, 9192, 9292, 9392

TLS = Listener("TLS", 9093, "SSL")
# HAProxy cannot rewrite Metadata, so the broker advertises it on a listener of its own.
BEHIND_HAPROXY = Listener("HAPROXY", 9094, "SSL", advertise=f"{PROXY_NAME}:{HAPROXY_PORT}")


@dataclass(frozen=True)
class Files:
    """PEM files. The broker and every proxy show the same certificate."""

    ca: Path
    both: Path
    key: Path
    cert: Path

    @classmethod
    def issue(cls) -> "Files":
        ca, folder = pki.Ca(), tools.scratch("pem")
        files = cls(ca.file, ca.issue(PROXY_NAME, BROKER_NAME), folder / "key.pem", folder / "cert.pem")
        for file, text in zip([files.key, files.cert], pki.split(files.both), strict=True):
            file.write_text(text)
        return files


def kafgate(kafka: Cluster, files: Files) -> Route:
    flags = ["--bootstrap", kafka.seeds(TLS.name), "--listen", f"{INGRESS}:{KAFGATE_PORT}", "--advertise", PROXY_NAME]
    process = Kafgate(*flags, "--tls-cert", files.both, "--upstream-tls", "--upstream-ca", files.ca)
    return Route("kafgate", f"{PROXY_NAME}:{KAFGATE_PORT}", process)


def haproxy(program: str, kafka: Cluster, files: Files) -> Route:
    config = tools.scratch("haproxy") / "haproxy.cfg"
    config.write_text(f"""\
global
    maxconn 400
    tune.bufsize 262144
listen kafka
    mode tcp
    timeout connect 10s
    timeout client 1h
    timeout server 1h
    bind {INGRESS}:{HAPROXY_PORT} ssl crt {files.both}
    server broker {kafka.seeds(BEHIND_HAPROXY.name)} ssl verify required ca-file {files.ca}
""")
    return _started("HAProxy", HAPROXY_PORT, [program, "-db", "-f", str(config)])


def kafka_proxy(program: str, kafka: Cluster, files: Files) -> Route:
    mapping = f"{kafka.seeds(TLS.name)},{INGRESS}:{KAFKA_PROXY_PORT},{PROXY_NAME}:{KAFKA_PROXY_PORT}"
    command = [
        *(program, "server", "--http-disable", f"--bootstrap-server-mapping={mapping}"),
        *(f"--proxy-{way}-buffer-size=262144" for way in ("request", "response")),
        *("--proxy-listener-tls-enable", f"--proxy-listener-cert-file={files.cert}"),
        *(f"--proxy-listener-key-file={files.key}", "--tls-enable", f"--tls-ca-chain-cert-file={files.ca}"),
    ]
    return _started("kafka-proxy", KAFKA_PROXY_PORT, command)


def kroxylicious(program: str, kafka: Cluster, files: Files) -> Route:
    gateway = {
        "name": "bench",
        "portIdentifiesNode": {
            "bootstrapAddress": f"{INGRESS}:{KROXYLICIOUS_PORT}",
            "advertisedBrokerAddressPattern": PROXY_NAME,
        },
        "tls": {"key": {"certificateFile": files.cert, "privateKeyFile": files.key}},
    }
    target = {"bootstrapServers": kafka.seeds(TLS.name), "tls": {"trust": {"storeFile": files.ca, "storeType": "PEM"}}}
    cluster = {"name": "bench", "targetCluster": target, "gateways": [gateway]}
    config = tools.scratch("kroxylicious") / "config.yaml"
    config.write_text(json.dumps({"virtualClusters": [cluster]}, default=str))
    return _started("Kroxylicious", KROXYLICIOUS_PORT, [program, "--config", str(config)])


def _started(name: str, port: int, command: list[str]) -> Route:
    process = Process(name, command)
    process.await_while_running(lambda: is_listening(INGRESS, port), "its port")
    return Route(name, f"{PROXY_NAME}:{port}", process)
