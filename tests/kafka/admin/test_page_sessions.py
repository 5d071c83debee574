"""Finding a session on the status page, and keeping hold of it."""

import re

import pytest
from faults.scripted import WHERE
from playwright.sync_api import expect

from .brokers import MortalBrokers
from .browsing import (
    PAGE,
    PHONE,
    ask,
    column,
    config_for,
    endpoint,
    expect_headline,
    expect_nothing_cut_off,
    photograph,
    rows,
)
from .peers import session

LONG_HOST = "b-{}.orders-production-eu-central-1.a1b2c3.c4.kafka.eu-central-1.example.test"
LONG_ID = "connector-consumer-warehouse-replication-of-orders-and-invoices-production-eu-central-1-task-{}"


@pytest.fixture
def brokers(kafgate, cleanup):
    brokers = cleanup(MortalBrokers(2))
    kafgate(config=config_for(brokers))
    return brokers


@pytest.fixture
def connect(cleanup):
    return lambda client_id, node=1: cleanup(session("10.0.0.71", endpoint(node), client_id))


def test_back_and_forward_walk_through_the_views(brokers, connect, page):
    for client_id, node in [("etl-b", 1), ("etl-a", 2), ("other", 2)]:
        connect(client_id, node)
    page.goto(PAGE)
    ids, search = column(page, "Client id"), page.get_by_label("Search sessions")
    search.press_sequentially("et")
    page.wait_for_url("**/#search=et")
    search.press("l")
    page.wait_for_url("**/#search=etl")
    page.get_by_role("button", name="Client id").click()
    page.get_by_label("Broker 1: up").click()
    expect(ids).to_have_text(["etl-b"])
    expect(ids).to_be_in_viewport()

    for shown in [["etl-a", "etl-b"], ["etl-b", "etl-a"], ["etl-b", "etl-a", "other"]]:
        page.go_back()
        expect(ids).to_have_text(shown)
    expect(search).to_have_value("")
    page.go_forward()
    expect(search).to_have_value("etl")
    expect(ids).to_have_count(2)


def test_a_session_is_found_by_its_brokers_name_for_it_and_by_its_id_as_spelt(brokers, connect, page):
    spelt = ["o'brien-etl", r"CORP\svc-kafka", 'say-"é"&a=b#c+d%20']
    for client_id in spelt:
        connect(client_id)
    page.goto(PAGE)
    for client_id in spelt:
        page.get_by_label("Search sessions").fill(client_id)
        expect(column(page, "Client id")).to_have_text([client_id])

    line = "[2026-03-01 10:00:00,000] DEBUG Completed request:" + "{...} " * 100 + "from connection {};totalTime:0.4"
    for text, client_id in zip(["{}", line], spelt, strict=False):
        page.get_by_label("Search sessions").fill(text.replace("{}", brokers.connection_name(client_id)))
        expect(column(page, "Client id")).to_have_text([client_id])


def test_focus_and_selection_stay_with_their_session(brokers, connect, page):
    oldest, chosen, youngest = (connect(client_id) for client_id in ["oldest", "chosen", "youngest"])
    page.goto(f"{PAGE}#sort=bytes_to_broker&reverse=true")
    ids = column(page, "Client id")
    expect(ids).to_have_count(3)
    row = rows(page).filter(has_text="chosen")
    row.get_by_text("chosen").select_text()
    row.get_by_role("button").focus()

    def expect_held(order):
        expect(ids).to_have_text(order)
        expect(row.get_by_role("button")).to_be_focused()
        assert page.evaluate("String(getSelection())") == "chosen"

    oldest.close()
    expect_held(["chosen", "youngest"])
    ask(chosen, WHERE, client_id="chosen", body=bytes(100))
    expect_held(["youngest", "chosen"])
    ask(youngest, WHERE, client_id="youngest", body=bytes(1000))
    expect_held(["chosen", "youngest"])
    chosen.close()
    expect(page.get_by_role("region", name="Sessions")).to_be_focused()


def test_long_names_can_be_read_without_a_mouse_at_any_width(kafgate, connect, page):
    for count in [2, 12]:
        with MortalBrokers(count, name=LONG_HOST) as brokers, kafgate(config=config_for(brokers)):
            connect(LONG_ID.format(17))
            connect(LONG_ID.format(18))
            page.goto("about:blank")
            page.goto(PAGE)
            expect(page.locator(".picture")).to_contain_text(re.compile("task-17, .*task-18"))
            page.get_by_label("Broker 1: up").press("Enter")
            expect(page.locator("#notes")).to_contain_text(f"{endpoint(1)} → {brokers.seed}")
            expect(column(page, "Client id")).to_have_text([LONG_ID.format(17), LONG_ID.format(18)])
            for width in [1280, 1100, 1000, 768, 390, 320]:
                page.set_viewport_size({"width": width, "height": 800})
                expect_nothing_cut_off(page)


def test_a_phone_shows_a_sessions_broker_and_port(brokers, connect, page):
    port = connect("billing", 2).getsockname()[1]
    source_port = re.search(r":(\d+)-0-12", brokers.connection_name("billing"))[1]
    page.set_viewport_size(PHONE)
    page.goto(PAGE)
    rows(page).scroll_into_view_if_needed()
    for title, text in {"Client": f"10.0.0.71:{port}", "Broker": "2", "Upstream port": source_port}.items():
        expect(column(page, title)).to_contain_text(text)
        expect(column(page, title)).to_be_in_viewport(ratio=0.99)
    expect_nothing_cut_off(page)
    photograph(page, "phone")


def test_paging_keeps_the_focus_and_a_second_click_reverses_the_order(brokers, connect, page):
    for n in range(60):
        connect(f"app-{n:02}")
    page.goto(PAGE)
    ids = column(page, "Client id")
    for step, first in [("Next", "app-50"), ("Previous", "app-00")]:
        page.get_by_role("button", name=step).press("Enter")
        expect(ids.first).to_have_text(first)
        expect(ids.first).to_be_in_viewport()
        expect(page.get_by_role("region", name="Sessions")).to_be_focused()

    for title, first, direction in [
        ("Age", "app-59", "ascending"),
        ("Client id", "app-00", "ascending"),
        ("Client id", "app-59", "descending"),
        ("Client id", "app-00", "ascending"),
    ]:
        page.get_by_role("button", name=title, exact=True).press("Enter")
        expect(page.get_by_role("columnheader", name=title)).to_have_attribute("aria-sort", direction)
        expect(ids.first).to_have_text(first)
        expect(page.get_by_role("button", name=title, exact=True)).to_be_focused()

    page.goto(f"{PAGE}#offset=500")
    page.wait_for_url(f"{PAGE}#")
    page.go_back()
    page.wait_for_url("**/#sort=client_id")


def test_a_mistake_in_the_address_gets_plain_words_and_hides_no_incident(brokers, page):
    page.set_viewport_size(PHONE)
    for view, words in {
        "sort=nope": "must be one of age, client",
        "broker=two": "a broker's id",
        "client=my-laptop": "is not an IP address",
        "entry=nope": "no client entry is named",
        "colour=red": "colour",
        "search=" + "x" * 40_000: "it is too long",
    }.items():
        page.goto(f"{PAGE}#{view}")
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.get_by_role("alert")).not_to_contain_text(re.compile("deserialize|variant|invalid digit"))
    brokers.kill(2)
    expect_headline(page, "1 of 2 brokers down")
    page.get_by_role("link", name="Clear the filters").click()
    expect(rows(page)).to_have_text(["No session is open."])


def test_only_a_client_that_was_seen_gets_advice_on_firewalls(brokers, connect, page):
    connect("billing")
    notes = page.locator("#notes")
    page.goto(f"{PAGE}#client=10.0.0.99")
    expect(notes).to_contain_text("10.0.0.99: not seen since kafgate started")
    expect(notes).not_to_contain_text("firewall")
    page.goto(f"{PAGE}#client=10.0.0.71")
    expect(notes).to_contain_text(re.compile(f"has not reached 2 of 3 endpoints.*{endpoint(2)}.*firewall"))
