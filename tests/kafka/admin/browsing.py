"""What the tests of the status page share: a kafgate before scripted brokers, its clients, and parts of the page."""

import ssl
import threading
from contextlib import suppress

from faults.scripted import SASL_HANDSHAKE, WHERE
from lab import INGRESS, tools, wire
from lab.process import Closing
from playwright.sync_api import expect

from .brokers import PASSWORD, SASL_AUTHENTICATE
from .peers import ADMIN, session

PAGE = f"http://{ADMIN}/"
PHONE = {"width": 390, "height": 664}


def config_for(brokers, *others, **settings):
    """The first cluster is `orders`, and has the `settings`."""
    first = {"name": "orders", "bootstrap": brokers.seed, "listen": f"{INGRESS}:9092", "discovery_interval": "200ms"}
    return {"admin": {"listen": ADMIN}, "cluster": [first | settings, *others]}


def endpoint(node):
    return f"{INGRESS}:{30000 + node}"


def ask(connection, *request, **fields):
    connection.sendall(wire.request(*request, **fields))
    with connection.makefile("rb") as answer:
        return wire.read_frame(answer)


def logged_in(connection, user, password=PASSWORD):
    token = f"\0{user}\0{password}".encode()
    ask(connection, SASL_HANDSHAKE, 1, "app", wire.string("PLAIN"))
    ask(connection, SASL_AUTHENTICATE, 0, "app", len(token).to_bytes(4) + token)
    return connection


def tls_session(source, address, ca, certificate=None):
    context = ssl.create_default_context(cafile=ca.file)
    context.check_hostname = False
    if certificate:
        context.load_cert_chain(certificate)
    return context.wrap_socket(session(source, address))


class Busy(Closing):
    """Sends some hundred KiB a second on a connection, and gets them back."""

    def __init__(self, connection):
        self._connection, self._closed = connection, threading.Event()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def _work(self):
        with suppress(OSError):
            while not self._closed.wait(0.05):
                ask(self._connection, WHERE, client_id="app", body=bytes(10_000))

    def close(self):
        self._closed.set()
        self._thread.join()
        self._connection.close()


def rows(page):
    return page.locator("#sessions tbody tr")


def column(page, title):
    return page.locator(f'#sessions td[data-title="{title}"]')


def figure(page, title):
    return page.locator(".figure", has_text=title)


def expect_nothing_cut_off(page):
    """Nothing reaches beyond the screen or its own box."""
    cut = """[...document.querySelectorAll("html, body :not(svg, svg *, input)")]
        .filter(e => e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1 && e !== document.body)
        .map(e => e.outerHTML.slice(0, 100))"""
    assert page.evaluate(cut) == []


def expect_headline(page, text):
    """In the header, wholly in sight, and in the tab's title."""
    expect(page.locator("#headline")).to_have_text(text)
    expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.title === `${document.getElementById('headline').textContent} · kafgate`")


def photograph(page, name):
    """Returns the page's background in each colour scheme. The screenshots are kept with the run's logs."""
    backgrounds = []
    for scheme in ["light", "dark"]:
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=tools.LOGS / f"{name}-{scheme}.png", full_page=True)
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    return backgrounds
