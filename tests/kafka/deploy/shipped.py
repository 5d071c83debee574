"""What the tests of deploy/ share."""

import subprocess

from lab import numbered, pki, tools

DEPLOY = tools.REPO / "deploy"
CHART = DEPLOY / "helm/kafgate"


def run(*command, **options):
    """The command's output. A failure shows all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def assert_proxies(kafka, client, bootstrap):
    topic = kafka.topic()
    assert client.produce(bootstrap, topic, 60).errors == {}
    assert client.consume(bootstrap, topic, 60).values == numbered(60)


def tls_secret(ca, name):
    """The keys of a TLS Secret, with a new certificate for `name`."""
    key, certificate = pki.split(ca.issue(name))
    return {"tls.key": key, "tls.crt": certificate, "ca.crt": ca.file.read_text()}
