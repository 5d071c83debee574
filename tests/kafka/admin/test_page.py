"""The status page, in Chromium. Its screenshots are kept with the run's logs."""

import re

from faults.scripted import METADATA
from lab import INGRESS
from playwright.sync_api import expect

from .browsing import PAGE, ask, expect_nothing_cut_off, photograph, rows
from .peers import ADMIN, session

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_it_shows_live_traffic_and_loads_nothing_from_elsewhere(kafka, kafgate, client, ingress, zone, page):
    gate = kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, "--admin", ADMIN)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    assert "default-src 'none'" in page.goto(PAGE).headers["content-security-policy"]
    expect(page.get_by_text("No client is connected")).to_be_visible()

    job = client("librdkafka").start_producing(ingress, kafka.topic(3, 1), 20, {"client.id": "billing"}, size=1000)
    expect(page.locator(".picture .box", has_text=zone.address)).to_contain_text("billing")
    for node in kafka.ids:
        expect(page.get_by_label(f"Broker {node}: up")).to_contain_text(kafka.address(node))
        expect(page.locator(".gate .box", has_text=f"broker {node}")).to_contain_text(f"{INGRESS}:3000{node}")
    expect(page.locator(".figure", has_text="To brokers")).to_contain_text(re.compile(r"\d KiB/s"))
    light, dark = photograph(page, "three-brokers")
    assert light != dark
    assert job.finish().errors == {}
    assert all(url.startswith(PAGE) for url in asked)

    gate.kill()
    expect(page.get_by_role("alert")).to_contain_text("kafgate does not answer")
    kafgate("--bootstrap", f"{INGRESS}:1", "--listen", ingress, "--admin", ADMIN)
    expect(page.get_by_role("status")).to_contain_text("Not ready")
    expect(page.get_by_label("What is wrong")).to_contain_text("refused")


def test_a_hostile_client_id_stays_text(kafka, kafgate, ingress, page, cleanup):
    kafgate("--bootstrap", kafka.seeds(), "--listen", ingress, "--admin", ADMIN)
    cleanup(session("10.0.0.71", ingress, f"{MARKUP}\u202e\n" + "W" * 5000))
    page.goto(f"{PAGE}#client_id={MARKUP}")
    expect(rows(page)).to_contain_text(MARKUP + r"\u{202e}\n")
    expect(page.locator(".picture")).to_contain_text(MARKUP[:28])
    expect(page.locator("main :is(img, script)")).to_have_count(0)
    expect_nothing_cut_off(page)


def test_off_loopback_it_asks_for_the_token(kafka, kafgate, ingress, page, tmp_path):
    config = {"admin": {"listen": f"{INGRESS}:9180"}, "cluster": [{"bootstrap": kafka.seeds(), "listen": ingress}]}
    gate = kafgate(config=config)
    page.goto(f"http://{INGRESS}:9180/")
    expect(page.get_by_role("alert")).to_contain_text("admin.token_file")

    (tmp_path / "token").write_text("sésame-ключ\n")
    config["admin"]["token_file"] = tmp_path / "token"
    gate.reload(config)
    page.reload()

    def log_in(token):
        page.get_by_label("Admin token").fill(token)
        page.keyboard.press("Enter")

    log_in("wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not the admin token.")
    assert kafka.host(1) not in page.content()
    log_in("sésame-ключ")
    expect(page.get_by_label("Broker 1: up")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Broker 1: up")).to_be_visible()
    assert page.url == f"http://{INGRESS}:9180/"


def test_it_is_usable_with_a_hundred_brokers_a_thousand_entries_and_nine_thousand_sessions(
    hundred_brokers, kafgate, ingress, page, cleanup
):
    entries = [{"name": f"team-{n}", "from": [f"10.1.{210 + n // 250}.{1 + n % 250}/32"]} for n in range(1000)]
    cluster = {"bootstrap": hundred_brokers, "listen": ingress, "broker_ports": "30000-30127"}
    kafgate(
        config={"admin": {"listen": ADMIN}, "cluster": [cluster | {"client": entries, "unlisted_clients": "allow"}]}
    )
    for n in range(8999):
        source = entries[n % 1000]["from"][0].removesuffix("/32")
        connection = cleanup(session(source, f"{INGRESS}:{30001 + n % 100}"))
        if n < 300:
            assert ask(connection, METADATA, client_id=f"app-{n}", body=bytes(4))
    needle = cleanup(session("10.0.0.71", f"{INGRESS}:30042", "needle"))

    page.goto(PAGE)
    count = page.locator("#count")
    expect(count).to_have_text("9,000 open")
    expect(page.locator(".tile.good")).to_have_count(100)
    expect(rows(page)).to_have_count(50)
    photograph(page, "hundred-brokers")
    # However much there is, the page holds the same few rows.
    expect(page.get_by_label("Sessions by entry").get_by_role("button")).to_have_count(5)
    expect(page.get_by_label("Who is connected")).to_contain_text("Only the 200 entries with the most sessions")
    assert page.locator("*").count() < 3000

    page.get_by_role("button", name="Next").click()
    expect(rows(page).first).to_contain_text("app-50")
    page.get_by_label("Search sessions").fill("NEEDLE")
    expect(rows(page)).to_contain_text([f"10.0.0.71:{needle.getsockname()[1]}"])
    rows(page).get_by_role("button").click()
    expect(page.locator("#notes")).to_contain_text("has not reached 100 of 101 endpoints")

    page.goto(f"{PAGE}#sort=bytes_to_client")
    page.get_by_label("Broker 42: up").click()
    expect(count).to_have_text("4 of 9,000 match")
    page.get_by_role("button", name="Client id").click()
    expect(rows(page)).to_contain_text(["app-141", "app-241", "app-41", "needle"])
