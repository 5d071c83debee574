"""Who is connected and who was refused, on the status page."""

import re

from faults.scripted import WHERE
from lab import Ca
from playwright.sync_api import expect

from .brokers import MortalBrokers
from .browsing import (
    PAGE,
    PHONE,
    Busy,
    ask,
    column,
    config_for,
    endpoint,
    expect_nothing_cut_off,
    logged_in,
    photograph,
    rows,
    tls_session,
)
from .peers import session

MARKUP = "<img src=x onerror=alert(1)>"
ENTRIES = [
    {"name": "leaked", "from": ["10.0.0.66/32"], "deny": True},
    {"name": "services", "subject": "CN=svc-*"},
    {"name": "billing", "user": "billing*", "sessions": 500},
]


def test_it_shows_users_subjects_and_entries_with_their_rates_and_filters_by_them(kafgate, page, cleanup):
    ca = Ca()
    server = ca.issue("kafgate.test")
    tls = {"cert": server, "key": server, "client_ca": ca.file, "client_auth": "optional"}
    kafgate(config=config_for(cleanup(MortalBrokers(3)), tls=tls, client=ENTRIES, unlisted_clients="allow"))

    def connect(source, certificate=None):
        return cleanup(tls_session(source, endpoint(1), ca, certificate))

    for user in ["billing-old", "billing-old", MARKUP, *(f"app-{n}" for n in range(5))]:
        logged_in(connect("10.0.0.71"), user)
    cleanup(Busy(logged_in(connect("10.0.0.72"), "billing")))
    ask(connect("10.0.0.73", ca.issue("svc-pay")), WHERE, client_id="pay")
    logged_in(connect("10.0.0.74"), "billing", "wrong").close()

    page.goto(PAGE)
    users, entries = page.get_by_label("Sessions by user"), page.get_by_label("Sessions by entry")
    busy = re.compile(r"\d KiB/s.*\d KiB/s")
    # The one that moves data is among the first five, though others have more sessions or an earlier name.
    expect(users.get_by_role("row", name="billing 1")).to_contain_text(busy)
    expect(users.get_by_role("row", name="billing-old 2")).to_contain_text("0 B/s")
    expect(entries.get_by_role("row", name="billing 3 of 500")).to_contain_text(busy)
    expect(entries.get_by_role("row", name="no entry 6")).to_be_visible()
    photograph(page, "identity")
    page.get_by_role("button", name="Show 4 more users").click()

    for place, name, sources in [
        (users, "billing", ["10.0.0.72"]),
        (users, MARKUP, ["10.0.0.71"]),
        (entries, "billing", ["10.0.0.71", "10.0.0.71", "10.0.0.72"]),
        (users, "CN=svc-pay", ["10.0.0.73"]),
    ]:
        place.get_by_role("button", name=name, exact=True).click()
        expect(column(page, "Client").get_by_role("button")).to_have_text(sources)
    expect(column(page, "User")).to_have_text(["CN=svc-pay"])
    expect(column(page, "Entry")).to_have_text(["services"])
    expect(page.locator("main img")).to_have_count(0)

    page.get_by_label("Remove the filter subject").click()
    rows(page).get_by_role("button", name="billing-old").first.click()
    expect(column(page, "User")).to_have_text(["billing-old"] * 2)
    page.get_by_label("Remove the filter user").click()
    page.set_viewport_size(PHONE)
    expect(rows(page)).to_have_count(10)
    expect_nothing_cut_off(page)
    photograph(page, "identity-phone")


def test_it_shows_who_was_refused_and_why_but_no_claimed_name(kafgate, page, cleanup):
    entries = [ENTRIES[0], ENTRIES[2]]
    kafgate(config=config_for(cleanup(MortalBrokers(1)), client=entries, unlisted_clients="deny"))
    page.goto(PAGE)
    refused = page.get_by_label("Lately refused")
    expect(refused).to_contain_text("nobody since kafgate started")

    for _ in range(3):
        with session("10.0.0.66", endpoint(1)) as denied:
            assert denied.recv(1) == b""
    logged_in(session("10.0.0.71", endpoint(1)), "billing-s3cret", "wrong").close()
    logged_in(session("10.0.0.72", endpoint(1)), "stranger-s3cret").close()
    for words in [
        "Denied 10.0.0.66.*3 times, last .* s ago.*entry leaked.*denies it",
        "Login failed 10.0.0.71",
        "Denied 10.0.0.72.*no client entry matches it",
    ]:
        expect(refused.get_by_role("listitem").filter(has_text=re.compile(words))).to_have_count(1)
    assert "s3cret" not in page.content()
    photograph(page, "refusals")

    refused.get_by_role("button", name="10.0.0.66").click()
    expect(page.locator("#notes")).to_contain_text(re.compile("10.0.0.66 was refused .* ago.*`leaked` denies it"))
    expect(page.locator("#notes")).not_to_contain_text("firewall")
    expect(refused).to_contain_text("only those that match the filters")
