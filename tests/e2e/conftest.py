import os

import pytest
from harness import SANITIZED, Machine


def has_run(item):
    """Whether CI's sanitizer pass has covered a test. Root leaves the plain build to the ordinary user's pass."""
    if not os.environ.get("SHARNESS_TEST_AFTER_SANITIZER") or item.get_closest_marker("unsanitized"):
        return False
    return bool(item.get_closest_marker("once")) or (os.geteuid() == 0 and not item.get_closest_marker("root_only"))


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
