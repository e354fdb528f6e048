"""Mixed load for a long time: nothing hangs, nothing grows, and a flood starves nobody."""

import collections
import contextlib
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from harness import SOURCE, descendants, wait_until
from origin import Origin
from provider import Provider, events_of

ROUNDS = 5
POOLED = 12  # descriptors that a role may keep for reuse


def misbehave(provider):
    def respond(request, wire):
        manner = request.json()["model"]
        provider.requests.clear()
        if manner == "plain":
            return provider.answer(request, wire)
        wire.start_stream()
        wire.event(next(events_of(provider.message(request))))
        if manner == "stall":
            wire.connection.recv(1)  # until the gateway hangs up
        return wire.drop()

    return respond


def usage(session):
    """Descriptors and KiB of private memory, by program."""
    descriptors, memory = collections.Counter(), collections.Counter()
    for pid in [session.pid, *descendants(session.pid)]:
        with contextlib.suppress(OSError):
            name = Path(f"/proc/{pid}/comm").read_text().strip()
            if name.startswith("sharness"):
                descriptors[name] += len(os.listdir(f"/proc/{pid}/fd"))
                memory[name] += int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])
    return descriptors, memory


@pytest.mark.root_only
@pytest.mark.unsanitized(reason="ASan keeps freed memory in quarantine")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seconds", [10, pytest.param(600, marks=pytest.mark.slow)])
def test_soak(machine, seconds):
    shutil.copy(SOURCE / "tests/support/soak_app.py", machine.workspace)
    manifest = machine.manifest()
    with Provider(key=machine.model_key) as provider, Origin(machine.folder / "origin") as origin:
        provider.respond = misbehave(provider)
        origin.routes["/large"] = bytes(4 << 20)
        origin.allow(manifest)
        manifest["components"]["llm"]["upstream"] = provider.url
        began = time.monotonic()
        session = machine.start(manifest, "python3", "soak_app.py", origin.url("").rstrip("/"))
        total, samples = collections.Counter(), []
        for _ in range(ROUNDS):
            print(seconds / ROUNDS, file=session.stdin, flush=True)
            outcome = json.loads(session.stdout.readline() or pytest.fail(session.stderr.read()))
            assert not outcome["failed"] and all(outcome["done"].values()), outcome
            total.update(outcome["done"])
            if samples:
                wait_until(lambda: all(n <= samples[0][0][name] + POOLED for name, n in usage(session)[0].items()))
            else:
                time.sleep(0.5)
            samples.append(usage(session))
        session.communicate(timeout=30)
    print(dict(total), *samples, sep="\n")
    assert session.returncode == 0
    for name, kibibytes in samples[-1][1].items():
        assert kibibytes <= max(sample[1][name] for sample in samples[:2]) + 4096, name
    refusals = [line for line in machine.audit() if line["role"] == "net" and line.get("verdict") == "refuse"]
    assert len(refusals) <= 2000 + 20 * (time.monotonic() - began)
    assert len(refusals) + sum(line.get("skipped", 0) for line in machine.audit()) >= 500 * total["flood"]
