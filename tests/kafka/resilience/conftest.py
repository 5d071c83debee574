import pytest


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.name == "test_fault_run.py":
            item.add_marker(pytest.mark.timeout(60 * config.getoption("--fault-minutes") + 600))
