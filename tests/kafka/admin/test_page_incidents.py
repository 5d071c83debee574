"""The status page says what is wrong, and old data never looks live."""

import re
import time

from lab import INGRESS
from playwright.sync_api import expect

from .brokers import MortalBrokers
from .browsing import PAGE, PHONE, Busy, config_for, endpoint, expect_headline, figure, photograph, rows
from .peers import session

A_RATE = re.compile(r"\d KiB/s")
NO_ANSWER = re.compile(r"^No answer, data from \d+ s ago$")


def test_a_frozen_kafgate_shows_within_five_seconds_whatever_the_reader_does(kafgate, page, cleanup):
    gate = kafgate(config=config_for(cleanup(MortalBrokers(1))))
    cleanup(Busy(session("10.0.0.71", endpoint(1))))
    for _ in range(40):
        cleanup(session("10.0.0.72", endpoint(1)))
    page.goto(PAGE)

    def scroll():
        page.mouse.wheel(0, 500)

    def search():
        page.get_by_label("Search sessions").press("0", delay=200)

    for activity in [scroll, search]:
        expect(figure(page, "To brokers")).to_contain_text(A_RATE)
        with gate.frozen():
            deadline = time.monotonic() + 5
            while page.get_by_role("status").inner_text() != "No answer":
                assert time.monotonic() < deadline
                activity()
            expect_headline(page, NO_ANSWER)
            assert page.evaluate("scrollY") > 0
            expect(page.get_by_role("alert")).to_contain_text("kafgate does not answer. It is stopped")
            expect(page.locator("main")).not_to_contain_text(re.compile(r"B/s|Reachable"))
        expect_headline(page, "Ready")
    expect(figure(page, "To brokers").locator(".trend")).to_have_count(3)

    gate.kill()
    expect(page.get_by_role("alert")).to_have_text(
        "kafgate does not answer. It is not running, or cannot be reached from here."
    )
    page.set_viewport_size(PHONE)
    expect_headline(page, NO_ANSWER)
    photograph(page, "no-answer-phone")


def test_a_pause_and_a_restart_leave_gaps_and_no_old_rates(kafgate, page, cleanup):
    brokers = cleanup(MortalBrokers(1))
    gate = kafgate(config=config_for(brokers))
    cleanup(Busy(session("10.0.0.71", endpoint(1))))
    page.goto(PAGE)
    rate = figure(page, "To brokers")
    expect(rate).to_contain_text(A_RATE)

    page.get_by_role("button", name="Pause").click()
    expect_headline(page, re.compile(r"^Paused, data from ([5-9]|\d\d) s ago$"))
    expect(page.get_by_label("Cluster orders")).to_contain_text(re.compile(r"answered ([5-9]|\d\d) s ago"))
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    photograph(page, "paused")
    page.get_by_role("button", name="Resume").click()
    expect_headline(page, "Ready")
    expect(rate.locator(".trend")).to_have_count(2)

    # The page sees no failure between the two processes, as with an upgrade.
    page.get_by_role("button", name="Pause").click()
    gate.kill()
    kafgate(config=config_for(brokers))
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_label("What is wrong")).to_contain_text("Another kafgate process now answers")
    assert not A_RATE.search(rate.inner_text())
    expect(rate.locator(".trend")).to_have_count(3)

    page.get_by_role("button", name="Pause").click()
    brokers.close()
    expect_headline(page, re.compile("^Paused"))
    page.get_by_role("button", name="Resume").click()
    expect_headline(page, "Not ready: Cluster orders is unreachable")


def test_data_from_before_the_computer_slept_is_old(kafgate, page, cleanup):
    kafgate(config=config_for(cleanup(MortalBrokers(1))))
    page.clock.install()
    page.goto(PAGE)
    expect_headline(page, "Ready")
    page.route("**/status?*", lambda _: None)
    page.clock.fast_forward("30:00")
    expect_headline(page, re.compile(r"^(Updating|No answer), data from 30 min ago$"))


def test_the_header_and_a_phones_first_screen_say_what_is_wrong(kafgate, page, cleanup):
    orders, logs = cleanup(MortalBrokers(12)), cleanup(MortalBrokers(1, 201, "logs{}.test"))
    second = {"name": "logs", "bootstrap": logs.seed, "listen": f"{INGRESS}:9093", "broker_ports": "31000-31009"}
    kafgate(config=config_for(orders, second | {"discovery_interval": "200ms"}))
    page.set_viewport_size(PHONE)
    page.goto(PAGE)
    expect_headline(page, "Ready")

    orders.kill(*range(2, 13))
    expect_headline(page, "11 of 12 brokers down in orders")
    expect(page.locator("header")).to_have_class("bad")
    orders.listed = {1}
    expect_headline(page, "11 of 12 brokers absent in orders")
    expect(page.locator("header")).to_have_class("bad")

    logs.close()
    expect_headline(page, "Cluster logs is unreachable, and 1 more")
    problems = page.get_by_label("What is wrong")
    expect(problems.get_by_role("listitem")).to_contain_text(["refused the connection", "Brokers 2, 3, 4"])
    expect(problems).to_be_in_viewport(ratio=1)
    photograph(page, "incident-phone")
    page.set_viewport_size({"width": 1280, "height": 900})
    photograph(page, "incident")


def test_session_limits_reach_the_header(kafgate, page, cleanup):
    entries = [{"name": "lab", "from": ["10.0.0.71/32"], "sessions": 1}]
    config = config_for(cleanup(MortalBrokers(1)), client=entries, unlisted_clients="allow", sessions=2)
    kafgate(config=config)
    cleanup(Busy(session("10.0.0.71", endpoint(1))))
    page.goto(PAGE)
    expect_headline(page, "Entry lab is at its session limit")
    cleanup(session("10.0.0.72", endpoint(1)))
    expect_headline(page, "Cluster orders is at its session limit, and 1 more")
    expect(rows(page)).to_have_count(2)
