from pathlib import Path

import pytest
from lab import Guest
from resilience.workload import Workload


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="package")
def guest(kafka):
    """One boot serves the whole suite. Leave the guest as you found it."""
    with Guest() as guest:
        yield guest


@pytest.fixture
def workload(kafka, guest, cleanup):
    """`workload(bootstrap)` starts producers and a group that reach the guest alone."""
    return lambda bootstrap, **options: cleanup(Workload(kafka, guest.zone, bootstrap, light=True, **options))
