from pathlib import Path

import pytest
from lab import Guest
from resilience.workload import Workload

from . import images


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(3600 if config.getoption("--compile-image") else 900))


@pytest.fixture(scope="package")
def guest(kafka):
    """One boot serves the whole suite. Leave the guest as you found it."""
    with Guest() as guest:
        yield guest


@pytest.fixture
def workload(kafka, guest, cleanup):
    """`workload(bootstrap)` starts producers and a group that reach the guest alone."""
    return lambda bootstrap, **options: cleanup(Workload(kafka, guest.zone, bootstrap, light=True, **options))


@pytest.fixture(scope="package")
def image(guest, pytestconfig):
    """The name of the Dockerfile's image, which the guest's containerd has."""
    images.load(guest, pytestconfig.getoption("--compile-image"))
    return images.KAFGATE
