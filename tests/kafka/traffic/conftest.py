import pytest


@pytest.fixture
def gate(kafka, kafgate, ingress):
    """The one command of the README, with a single seed."""
    return kafgate("--bootstrap", kafka.address(1), "--listen", ingress)
