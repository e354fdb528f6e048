import os

import pytest
from harness import SANITIZED, Machine


def has_run(item):
    is_later = os.environ.get("SHARNESS_TEST_AFTER_SANITIZER")
    return is_later and item.get_closest_marker("once") and not item.get_closest_marker("unsanitized")


def pytest_collection_modifyitems(config, items):
    left_out = {
        "slow": not os.environ.get("SHARNESS_TEST_SLOW"),
        "root_only": os.geteuid() != 0,
        "ordinary_user": os.geteuid() == 0,
        "once": bool(os.environ.get("SHARNESS_TEST_AGAIN")),
        "unsanitized": SANITIZED,
    }
    dropped = [
        item
        for item in items
        if has_run(item) or any(on and item.get_closest_marker(mark) for mark, on in left_out.items())
    ]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as fresh:
        yield fresh
