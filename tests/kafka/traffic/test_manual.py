"""Every link of the manual resolves, and every block is run. Every config passes `check`, and every command parses."""

import ast
import re
import tomllib
from pathlib import Path

import pytest
import tomli_w
from lab import Ca, manual, run_kafgate, tools

PAGES = [tools.REPO / "README.md", tools.REPO / "CHANGELOG.md", *sorted(tools.REPO.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# The blocks that no test runs, by their page and some of their words. docs/testing.md names them too.
NOT_RUN = {
    (
        "README.md",
        "--example demo",
    ): "a release build, and the tests themselves; tests/cli/demo.rs runs the demo's code",
    ("docs/managed.md", "cargo install"): "a release build; tests/run builds and tests that feature",
    ("docs/doctor.md", "diagnosis.timings"): "a benchmark",
    ("docs/performance.md", "--kroxylicious"): "a benchmark",
    ("docs/performance.md", "--baseline"): "benchmarks",
    ("docs/performance.md", "benches/kafka"): "a benchmark",
    ("docs/testing.md", "--fault-minutes"): "the long forms of the tests themselves",
}


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_every_link_resolves(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in PAGES[0].read_text()] == []


def test_other_files_name_only_pages_that_exist():
    files = [file for folder in ("benches", "config", "deploy", "src") for file in (tools.REPO / folder).rglob("*")]
    texts = (file.read_text(errors="replace") for file in files if file.is_file())
    named = {tools.REPO / page for text in texts for page in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and named <= set(PAGES)


def taken_by_tests():
    """The arguments of each call of `manual.block` in the other files."""
    files = set((tools.REPO / "tests/kafka").rglob("*.py")) - {Path(__file__)}
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "manual.block")
    return [tuple(map(ast.literal_eval, call.args)) for call in calls]


def test_every_block_is_taken_by_a_test_or_listed_as_not_run():
    taken, excused = ({(key[0], manual.block(*key)) for key in keys} for keys in (taken_by_tests(), NOT_RUN))
    pages = [str(page.relative_to(tools.REPO)) for page in PAGES]
    # A `text` block is output.
    code = {(page, block) for page in pages for block in manual.blocks(page, r"(?!text)\w*")}
    assert code - taken == excused


def listed(tables):
    return tables if isinstance(tables, list) else [tables]


def completed(config):
    """Adds what a fragment takes for granted."""
    config["cluster"] = listed(config.get("cluster", {}))
    for cluster in config["cluster"]:
        cluster.setdefault("bootstrap", "k1.internal")
        if "client" not in cluster:
            continue
        cluster.setdefault("unlisted_clients", "deny")
        cluster.setdefault("advertise", "kafka.example.com")
        cluster.setdefault("tls", {"cert": "server.pem", "client_ca": "ca.pem"})
        login = {"mechanism": "SCRAM-SHA-512", "username": "kafgate", "password_file": "secret"}
        cluster.setdefault("upstream", {"tls": {"ca": "ca.pem"}, "sasl": login})
        cluster["client"] = listed(cluster["client"])
        for entry in cluster["client"]:
            entry.setdefault("name", "example")
    return config


def with_files(value, files, key=""):
    """Points each setting that names a file at one of the right kind."""
    if isinstance(value, dict):
        return {key: with_files(inner, files, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_files(inner, files, key) for inner in value]
    return str(files.get(key.rpartition("_")[2], "")) or value


@each_page
def test_every_config_passes_check(page, tmp_path):
    ca, secret = Ca(), tmp_path / "secret"
    secret.write_text("secret")
    leaf, audit = ca.issue("kafka.example.com", "*.kafka.example.com"), tmp_path / "audit"
    files = {"cert": leaf, "key": leaf, "ca": ca.file, "crl": ca.empty_crl(), "file": secret, "path": audit}
    for block in manual.blocks(page, "toml"):
        (tmp_path / "kafgate.toml").write_text(tomli_w.dumps(with_files(completed(tomllib.loads(block)), files)))
        checked = run_kafgate("check", "--config", tmp_path / "kafgate.toml")
        assert checked.returncode == 0, block + checked.stdout + checked.stderr


@each_page
def test_every_command_line_parses(page, tmp_path):
    code = "".join(manual.blocks(page, "sh|console")).replace("\\\n", "")
    lines = re.findall(r"(?m)^(?:\$ |sudo (?:-u \w+ )?)?(kafgate [a-z]+(?: +-[^#|>&\n]*)?)", code)
    # In a sentence, a flag may stand without its value.
    mentions = re.findall(r"`kafgate ([a-z]+)((?: -[^`]*)?)`", prose(page))
    for line in lines:
        # Arguments are checked from the left, so only a line without a fault gets as far as the help.
        manual.run(f"{line} --help", tmp_path)
    for command, arguments in mentions:
        flags = re.findall(r"--[\w-]+", manual.run(f"kafgate {command} --help", tmp_path))
        assert set(re.findall(r"--[\w-]+", arguments)) <= {*flags}, command + arguments
