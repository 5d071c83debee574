"""The logins of docs/managed.md serve clients that have none."""

import pytest
from lab import manual

from .peers import TokenEndpoint
from .provider import PASSWORD


@pytest.fixture
def assert_logs_in(provider, client, cleanup, tmp_path):
    def check(login, secret):
        (tmp_path / "secrets").mkdir()
        (tmp_path / secret).write_text(PASSWORD)
        cluster = f'[[cluster]]\nbootstrap = "{provider.seeds("EXPIRING")}"\n'
        (tmp_path / "kafgate.toml").write_text(f"{cluster}{login}log_in_clients = true\n")
        cleanup(manual.serve("kafgate run --config kafgate.toml", tmp_path, SSL_CERT_FILE=str(provider.ca.file)))
        provider.assert_round_trip(client("librdkafka", direct=True), "127.0.0.1:9092")

    return check


def test_a_password(provider, assert_logs_in):
    provider.set_password("kafgate", PASSWORD)
    assert_logs_in(manual.block("docs/managed.md", "SCRAM-SHA-512"), "secrets/kafka")


def test_oauth(provider, assert_logs_in, cleanup):
    cleanup(TokenEndpoint(provider.ca, "login.example.com", 443))
    assert_logs_in(manual.block("docs/managed.md", "token_url"), "secrets/oauth")
