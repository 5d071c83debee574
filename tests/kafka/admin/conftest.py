import os
import resource
import shutil

import pytest
from confluent_kafka import Producer
from lab.process import PATIENCE
from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]


@pytest.fixture(scope="module")
def chromium():
    expect.set_options(timeout=PATIENCE * 1000 / 2)
    with sync_playwright() as playwright:
        path = os.environ.get("LAB_CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A script error, or anything that the content security policy blocks, fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        yield page
    assert faults == []


@pytest.fixture
def hundred_brokers():
    """The seed of librdkafka's embedded cluster. A hundred JVMs would not fit."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Producer({"test.mock.num.brokers": 100, "log_level": 0}) as owner:
        broker = owner.list_topics(timeout=PATIENCE).brokers[1]
        yield f"{broker.host}:{broker.port}"
