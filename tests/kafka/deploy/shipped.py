"""What the tests of deploy/ share."""

import subprocess

from lab import numbered, tools

DEPLOY = tools.REPO / "deploy"


def run(*command, **options):
    """The command's output. A failure shows all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def make_certificate(folder, name):
    """A self-signed pair under the names that a Kubernetes Secret has."""
    folder.mkdir(parents=True, exist_ok=True)
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "tls.key"]
    about = ["-subj", "/CN=test", "-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
    run("openssl", "req", "-x509", *key, *about, "-out", folder / "tls.crt")
    (folder / "ca.crt").write_bytes((folder / "tls.crt").read_bytes())


def assert_proxies(kafka, client, bootstrap):
    topic = kafka.topic()
    assert client.produce(bootstrap, topic, 60).errors == {}
    assert client.consume(bootstrap, topic, 60).values == numbered(60)
