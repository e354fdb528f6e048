"""Mixed load for a long time: nothing hangs, nothing grows, and a flood starves nobody.

The load is WORK in support/soak_app.py. Meanwhile the test is the person, who answers questions and amends the rules.
"""

import asyncio
import collections
import contextlib
import json
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import websockets
from attended import allow_now, amendments
from dialects import DIALECTS, DialectProvider
from harness import SOURCE, descendants, wait_until
from net_hosts import read_all, tcp_host
from net_http2 import GrpcHost
from origin import Origin
from provider import Provider, events_of
from ssh_rig import Forge, make_key, start_agent

ROUNDS = 5
POOLED = 12  # descriptors that a role may keep for reuse
GROWTH = 4096  # KiB that a program may gain
SPARE = 4096  # KiB of free heap that net keeps or gives back from round to round: see service_run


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


def add_providers(machine, llm):
    provider = machine.enter_context(Provider(key=machine.model_key))
    provider.respond = misbehave(provider)
    llm |= {"upstream": provider.url, "providers": []}
    for name in sorted(DIALECTS.keys() - {"messages"}):
        provider = machine.enter_context(DialectProvider(DIALECTS[name], machine.model_key))
        provider.requests = collections.deque(maxlen=0)
        llm["providers"].append({"api": name, "upstream": provider.url, "secret": "model-key", "models": ["*"]})


def websocket_host(machine, context):
    """Echoes each message. Returns its port."""
    listener, ended = socket.create_server(("127.0.0.1", 0)), threading.Event()

    async def echo(client):
        with contextlib.suppress(websockets.ConnectionClosed):
            async for message in client:
                await client.send(message)

    async def serve():
        async with websockets.serve(echo, sock=listener, ssl=context):
            while not ended.is_set():
                await asyncio.sleep(0.05)

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    machine.callback(ended.set)
    return listener.getsockname()[1]


def echo_whole(connection):
    with contextlib.suppress(OSError):
        connection.sendall(read_all(connection))


def add_hosts(machine, manifest):
    """Returns the app's argument."""
    origin, service = machine.enter_context(Origin(machine.folder)), GrpcHost(machine)
    origin.routes["/large"] = bytes(4 << 20)
    origin.allow(manifest, paths=["/large"])
    chat_port, tcp_port = websocket_host(machine, origin.context), tcp_host(machine, echo_whole)
    key = machine.home / ".ssh/id_ed25519"
    forge = Forge(machine, make_key(machine, key))
    start_agent(machine, key)
    key.with_name("known_hosts").write_text(forge.known)
    manifest["components"]["net"]["hosts"] += [
        service.row(),
        origin.row(port=chat_port, websocket=True),
        origin.row(port=tcp_port, scheme="tcp"),
        forge.row(),
        {"host": "refused.test", "scheme": "http", "callers": ["bash"]},  # so that the flood raises no question
    ]
    return {
        "origin": origin.url(""),
        "grpc": service.authority,
        "websocket": f"wss://{origin.host}:{chat_port}/",
        "tcp": f"tcp://{origin.host}:{tcp_port}",
        "ssh": forge.ssh("echo soak"),
    }


def attend(machine, outcome, allowed):
    """Allows all that waits until the round ends. A new rule replaces the one before it in `allowed`."""

    def ok(done):
        assert done.returncode == 0, done.stderr
        return done.stdout

    while not outcome.done():
        for question in json.loads(ok(machine.cli("approve", "--state", machine.state, "--json")))["approvals"]:
            span = "session" if "offer" in question else "once"
            ok(machine.cli("approve", "--state", machine.state, "--allow", question["id"], "--for", span))
            for row in question.get("offer", {}).get("hosts", []):
                allowed.append(
                    [
                        "--host",
                        f"{row['host']}:{row['port']}",
                        "--method",
                        "GET",
                        "--method",
                        "HEAD",
                        "--path",
                        *row["paths"],
                    ]
                )
        while len(allowed) > 1:
            ok(allow_now(machine, "--remove", *allowed.pop(0)))
        time.sleep(0.05)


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
    for name in ("soak_app.py", "dialects.py", "provider.py"):
        shutil.copy(SOURCE / "tests/support" / name, machine.workspace)
    manifest = machine.manifest()
    add_providers(machine, manifest["components"]["llm"])
    hosts = add_hosts(machine, manifest)
    (machine.home / "data").mkdir()
    reader = machine.enter_context(ThreadPoolExecutor(1))
    began = time.monotonic()
    session = machine.start(manifest, "python3", "soak_app.py", json.dumps(hosts))
    total, samples, allowed = collections.Counter(), [], []
    assert session.stdout.readline() == "ready\n", session.stderr.read()
    ends = time.monotonic() + seconds
    for left in range(ROUNDS, 0, -1):
        # A round overruns by its slowest work. The later ones make up for that.
        print(max(1, (ends - time.monotonic()) / left), file=session.stdin, flush=True)
        line = reader.submit(session.stdout.readline)
        for flags in ([], ["--remove"]):  # each gives the profiles new views
            amended = allow_now(machine, *flags, "--read", machine.home / "data")
            assert amended.returncode == 0, amended.stderr
        attend(machine, line, allowed)
        outcome = json.loads(line.result() or pytest.fail(session.stderr.read()))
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
    assert len(amendments(machine)) == 2 * ROUNDS + 2 * total["question"] - 1
    for name, kibibytes in samples[-1][1].items():
        early = max(sample[1][name] for sample in samples[:2])
        assert kibibytes <= early + GROWTH + (SPARE if name == "sharness.net" else 0), name
    refusals = [line for line in machine.audit() if line["role"] == "net" and line.get("verdict") == "refuse"]
    assert len(refusals) <= 2000 + 20 * (time.monotonic() - began)
    assert len(refusals) + sum(line.get("skipped", 0) for line in machine.audit()) >= 500 * total["flood"]
