"""Restarting, draining and losing deployed roles while calls are under way."""

import concurrent.futures
import http.client
import json
import socket
import threading
import time

import pytest
from deployment import ip
from dialects import DIALECTS
from harness import BUILD, free_port, wait_until
from llm_rig import DialectGateway, Gateway, question
from net_rig import Rig
from origin import Origin
from roles import Roles
from shell_rig import shell_manifest
from stand_ins import StandIns, read_to_end
from traffic import Traffic

pytestmark = pytest.mark.once


def plain(machine, port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=100)
    machine.callback(connection.close)
    return connection


@pytest.mark.parametrize("tcp", [False, True])
def test_no_model_call_fails_while_its_roles_restart(machine, tcp):
    gateway = Gateway(machine, tcp=tcp)
    roles = gateway.roles
    with Traffic(gateway.bridge(), "/v1/messages", json.dumps(question())) as traffic:
        for _ in range(3):
            assert traffic.flows(), traffic.failures
            assert (roles.stop("llm"), roles.stop("kms")) == (0, 0)
            roles.start("llm")
            time.sleep(0.1)  # so that llm has to wait for kms too
            roles.start("kms", secrets={"model-key": gateway.key})
        assert traffic.flows(), traffic.failures


def test_the_wait_is_bounded_and_its_error_names_the_role(machine):
    roles, port = StandIns(machine, tcp=True), free_port()
    roles.address("llm")
    roles.start("app", "--listen", f"llm=tcp:127.0.0.1:{port}", "--wait=1")
    connection = plain(machine, port)
    connection.request("GET", "/v0/hello")
    reply = connection.getresponse()
    assert reply.status == 502 and b"cannot reach sharness.llm: Connection refused" in reply.read()
    for flag in ("--wait=3601", "--drain=1m", "--drain=-1"):
        refused = machine.run(roles.command("llm", flag))
        assert refused.returncode == 2 and "from 0 to 3600" in refused.stderr


def test_no_command_is_lost_or_repeated_while_bash_restarts(machine):
    roles = Roles(machine, shell_manifest(machine), tcp=True)
    address, stopping = f"unix:{machine.folder}/shell", threading.Event()
    roles.start("bash", "--state", machine.state)
    roles.start("app", "--listen", f"shell={address}", "--listen", f"bash=unix:{machine.folder}/http")
    results = []

    def keep_running():
        while not stopping.is_set():
            ran = machine.run([BUILD / "sharness-bash", "-c", "echo >>runs"], env={"SHARNESS_AI_SHELL_SOCKET": address})
            results.append((ran.returncode, ran.stderr))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        workers = [pool.submit(keep_running) for _ in range(3)]
        try:
            for restarts in (True, True, True, False):
                goal = len(results) + 9
                wait_until(lambda goal=goal: len(results) >= goal)
                assert not restarts or (roles.stop("bash") == 0 and roles.start("bash", "--state", machine.state))
        finally:
            stopping.set()
    assert [worker.result() for worker in workers] and set(results) == {(0, "")}
    assert len((machine.workspace / "runs").read_text()) == len(results)


def test_a_request_that_crosses_the_start_of_a_drain_is_answered(machine):
    roles = StandIns(machine)
    process = roles.start("llm")
    idle = roles.connection("app", "llm")
    idle.request("GET", "/v0/hello")
    idle.getresponse().read()
    process.terminate()
    wait_until(lambda: roles.probe("llm", "/readyz")[0] == 503)
    idle.request("GET", "/v0/hello")
    reply = idle.getresponse()
    assert (reply.status, reply.headers["Connection"]) == (200, "close")


def stream_through_bridge(machine, role, drain):
    """A model stream that has begun, and an idle connection beside it. `role` runs with that --drain."""
    gateway = DialectGateway(machine, DIALECTS["messages"])
    roles, port, pieces = gateway.roles, free_port(), gateway.feed()
    machine.callback(pieces.put, b"")
    flags = {"llm": [], "app": ["--listen", f"llm=tcp:127.0.0.1:{port}"]}
    flags[role].append(f"--drain={drain}")
    roles.stop("llm")
    for name in flags:
        roles.start(name, *flags[name])
    idle, busy = plain(machine, port), plain(machine, port)
    idle.request("GET", "/v0/hello")
    idle.getresponse().read()
    path, body = gateway.dialect.request(stream=True)
    busy.request("POST", path, json.dumps(body))
    pieces.put(b": begun\n\n")
    stream = busy.getresponse()
    assert stream.readline() == b": begun\n"
    return gateway, pieces, idle, stream


@pytest.mark.parametrize("seconds", [0, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("role", ["llm", "app"])
def test_a_drain_lets_a_model_stream_end(machine, role, seconds):
    gateway, pieces, idle, stream = stream_through_bridge(machine, role, 600)
    process = gateway.roles.processes[role]
    process.terminate()
    assert read_to_end(idle.sock) == b""
    time.sleep(seconds)
    pieces.put(b'event: message_stop\ndata: {"type": "message_stop"}\n\n')
    pieces.put(b"")
    assert b"message_stop" in stream.read()
    assert process.wait(20) == 0 and not gateway.roles.audit(role, "cut") and "failure" not in gateway.logged()[0]


@pytest.mark.parametrize(("role", "cause"), [("llm", "the role was stopped"), ("app", "the client left")])
def test_a_stream_that_outlasts_the_drain_is_logged_as_cut(machine, role, cause):
    gateway, _, idle, stream = stream_through_bridge(machine, role, 1)
    idle.close()
    assert gateway.roles.stop(role) == 0
    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    assert [line["connections"] for line in gateway.roles.audit(role, "cut")] == [1]
    assert gateway.logged()[0]["failure"].startswith(cause)


@pytest.mark.slow
@pytest.mark.root_only
def test_a_host_that_vanishes_is_noticed_and_a_reader_that_pauses_is_not(machine):
    roles, port = StandIns(machine, tcp=True), free_port()
    holder = machine.spawn(["unshare", "--net", "sh", "-c", "echo; exec cat"])
    holder.stdout.readline()
    entrance = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    ip(f"link add far type veth peer eth0 netns {holder.pid}", "address add 203.0.113.1/24 dev far", "link set far up")
    ip("link set lo up", "address add 203.0.113.2/24 dev eth0", "link set eth0 up", wrapper=entrance)
    roles.addresses["llm"] = "tcp:203.0.113.2:7400"
    roles.start("llm", wrapper=entrance)
    roles.start("app", "--listen", f"llm=tcp:127.0.0.1:{port}", "--wait=60")
    near, near_port = StandIns(machine, name="near", tcp=True), free_port()
    near.start("llm")
    near.start("app", "--listen", f"llm=tcp:127.0.0.1:{near_port}")
    paused, waiting = plain(machine, near_port), plain(machine, near_port)
    paused.request("POST", "/source", json.dumps({"blocks": 1000}))
    waiting.request("POST", "/stall")

    silent, pooled, unused = (plain(machine, port) for _ in range(3))
    silent.request("POST", "/stall")
    for connection in (pooled, unused):
        connection.request("GET", "/v0/hello")
        connection.getresponse().read()
    ip("address flush dev eth0", wrapper=entrance)
    ip("neighbour replace 203.0.113.2 lladdr 02:00:00:00:00:01 dev far")
    start = time.monotonic()
    pooled.request("GET", "/v0/hello")
    assert b"its host has stopped answering" in silent.getresponse().read()
    with pytest.raises(http.client.RemoteDisconnected):
        pooled.getresponse()
    assert read_to_end(unused.sock) == b"" and time.monotonic() - start < 30

    later = plain(machine, port)
    later.request("GET", "/v0/hello")
    time.sleep(12)
    ip("address add 203.0.113.2/24 dev eth0", wrapper=entrance)
    ip("neighbour delete 203.0.113.2 dev far")
    assert later.getresponse().status == 200
    assert len(paused.getresponse().read()) > 50_000_000
    with pytest.raises(BlockingIOError):
        waiting.sock.setblocking(False)
        waiting.sock.recv(1, socket.MSG_PEEK)


@pytest.mark.parametrize("version", ["--http2", "--http1.1"])
def test_restarts_of_net_fail_no_request(machine, version):
    origin = machine.enter_context(Origin(machine.folder))
    rig, done = Rig(machine, origin, [origin.row()]), threading.Event()

    def fetch():
        runs = iter(lambda: rig.curl(version, "--fail-early", *[origin.url()] * 10), None)
        return [next(runs).returncode for _ in iter(done.is_set, True)]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(fetch) for _ in range(3)]
        try:
            for _ in range(5):
                seen = len(origin.requests)
                wait_until(lambda seen=seen: len(origin.requests) > seen + 14)
                assert rig.roles.stop("net") == 0
                rig.roles.start("net")
        finally:
            done.set()
    assert {status for client in clients for status in client.result()} == {0}
    machine.callback(rig.roles.processes["net"].wait, 40)  # before the machine kills what was started last
    machine.callback(rig.roles.processes["net"].terminate)
