"""Memory and process caps: by cgroup where the tests' user can make one, and by rlimit."""

import json
import os

import pytest
from policies import HIDE_CGROUPS, PYTHON, attempt, command, policy, run

pytestmark = pytest.mark.unsanitized  # ASan's shadow memory does not fit under a memory cap

ALLOCATE = "print(len(b'x' * (200 << 20)))"
SPAWN = "os.posix_spawn('/bin/sleep', ['sleep', '100'], {})"
THREAD = "import threading; threading.Thread(target=int).start()"
NO_CGROUPS = ["unshare", "-m", *HIDE_CGROUPS] if os.geteuid() == 0 else ["unshare", "-Urm", *HIDE_CGROUPS]
either_way = pytest.mark.parametrize("prefix", [[], NO_CGROUPS], ids=["as found", "rlimits"])


@either_way
def test_the_memory_cap_holds(machine, prefix):
    refused = run(machine, policy(max_memory_mb=64), PYTHON, "-c", ALLOCATE, prefix=prefix)
    assert refused.returncode != 0 and refused.stdout == "" and "max_memory_mb" in refused.stderr
    assert not prefix or ("caps are rlimits" in refused.stderr and "MemoryError" in refused.stderr)
    assert run(machine, policy(max_memory_mb=512), PYTHON, "-c", ALLOCATE, prefix=prefix).stdout == f"{200 << 20}\n"


@either_way
def test_the_process_cap_holds_exactly(machine, prefix):
    results = attempt(machine, policy(max_pids=3), SPAWN, SPAWN, SPAWN, THREAD, prefix=prefix)
    assert results == ["ok", "ok", "EAGAIN", "RuntimeError"]
    assert attempt(machine, policy(max_pids=8), SPAWN, SPAWN, SPAWN, THREAD, prefix=prefix) == ["ok"] * 4


def test_no_processes_still_allows_threads(machine):
    assert attempt(machine, policy(max_pids=0), SPAWN, "os.fork()", THREAD) == ["EAGAIN", "EAGAIN", "ok"]


@either_way
@pytest.mark.parametrize("cap", [2**44, 2**44 + 1, 2**53 - 1])
def test_a_huge_cap_does_not_overflow(machine, prefix, cap):
    rules = policy(max_memory_mb=cap, max_pids=cap)
    assert attempt(machine, rules, "b'x' * (8 << 20)", SPAWN, prefix=prefix) == ["ok", "ok"]


@pytest.mark.root_only
def test_a_process_cap_that_root_would_escape_stops_the_run(machine):
    mapped_root = ["unshare", "-Urm", *HIDE_CGROUPS]
    refused = run(machine, policy(max_pids=3), "echo", "ran", prefix=mapped_root)
    assert (refused.returncode, refused.stdout) == (126, "") and "max_pids needs a cgroup" in refused.stderr
    anyway = attempt(machine, policy(max_pids=3), *[SPAWN] * 5, prefix=mapped_root, flags=["--best-effort"])
    assert anyway == ["ok"] * 5


@pytest.mark.root_only
def test_a_cgroup_counts_shared_memory_and_is_removed(machine):
    if not json.loads(machine.cli("probe", "--json").stdout)["cgroup_usable"]:
        pytest.skip("no cgroup can be made here")
    shared = "import mmap; area = mmap.mmap(-1, 200 << 20); [area.write(bytes(1 << 20)) for _ in range(200)]"
    assert run(machine, policy(max_memory_mb=64), PYTHON, "-c", shared).returncode == 137
    assert run(machine, policy(max_memory_mb=512), PYTHON, "-c", shared).returncode == 0

    script = "grep -o -m1 'sharness-[0-9a-f]*$' /proc/self/cgroup; read line"
    process = machine.spawn(command(machine, policy(max_pids=8), "sh", "-c", script))
    find = ["find", "/sys/fs/cgroup/", "-name", process.stdout.readline().strip()]
    assert machine.run(find).stdout
    process.communicate("\n")
    assert not machine.run(find).stdout
