"""One cluster, one KDC and one Java client serve the whole suite."""

import pytest
from lab import Client, Java

from .border import Border
from .kdc import Kdc


@pytest.fixture(scope="package")
def border():
    with Kdc() as kdc, Border(kdc) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def java(border, zone):
    with Java(zone, border.kdc.jvm_flags) as java:
        yield java


@pytest.fixture(scope="package")
def librdkafka(zone):
    with Client("librdkafka", zone) as librdkafka:
        yield librdkafka


@pytest.fixture(params=["java", "librdkafka"])
def each(request):
    """Each of the two clients in turn."""
    return request.getfixturevalue(request.param)
