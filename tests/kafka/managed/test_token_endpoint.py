"""The client's secret goes only to a token endpoint that the system's roots vouch for."""

import pytest
from lab import Ca, eventually

from .peers import TokenEndpoint


@pytest.mark.parametrize("fault", ["none", "issuer", "name"])
def test_the_secret_goes_only_to_a_verified_endpoint(provider, kafgate, cleanup, fault):
    tokens = cleanup(TokenEndpoint(Ca() if fault == "issuer" else provider.ca))
    misnamed = {"token_url": f"https://127.0.0.1:{tokens.server_port}/token"} if fault == "name" else {}
    gate = kafgate(config=provider.lending(tokens.login | misnamed), env={"SSL_CERT_FILE": provider.ca.file})
    if fault == "none":
        gate.await_log("cluster is reachable")
    else:
        eventually(lambda: "the token endpoint" in gate.output and "certificate" in gate.output, "the refusal")
    assert bool(tokens.issued) == (fault == "none")
