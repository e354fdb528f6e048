"""The limits and framing rules of the HTTP layer that every role serves through."""

import json
import re
import resource
import socket
import time

import pytest
from harness import settled, wait_until
from stand_ins import StandIns, read_to_end

pytestmark = pytest.mark.once
MIB = 1 << 20
ECHO = b"POST /echo HTTP/1.1\r\n"
CLOSE = b"Connection: close\r\n"


@pytest.fixture
def roles(machine):
    started = StandIns(machine, tcp=True)
    started.start("llm")
    return started


def statuses(roles, request):
    """The status of each reply to some raw bytes, up to the end of the connection."""
    connection = roles.connect("app", "llm")
    connection.sendall(request)
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", read_to_end(connection))]


def test_headers_are_limited_in_size_and_number(roles):
    assert statuses(roles, ECHO + CLOSE + b"A: " + b"x" * 65000 + b"\r\n\r\n") == [200]
    assert statuses(roles, ECHO + CLOSE + b"A: " + b"x" * 66000 + b"\r\n\r\n") == [400]
    assert statuses(roles, ECHO + CLOSE + b"A: b\r\n" * 199 + b"\r\n") == [200]
    assert statuses(roles, ECHO + CLOSE + b"A: b\r\n" * 200 + b"\r\n") == [400]


def test_a_json_body_is_limited_however_it_is_framed(roles):
    for size, status in [(MIB, 200), (MIB + 1, 413)]:
        body = b'{"text":"' + b"x" * (size - 11) + b'"}'
        assert roles.call("app", "llm", "POST", "/echo", body).status == status
        assert roles.call("app", "llm", "POST", "/echo", iter([body[:9], body[9:]])).status == status


def test_a_declared_excess_is_refused_before_the_body_is_sent(roles):
    expect = ECHO + CLOSE + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n"
    assert statuses(roles, expect % (1 << 40)) == [413]
    connection = roles.connect("app", "llm")
    connection.sendall(expect % 2)
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(b"{}")
    assert read_to_end(connection).startswith(b"HTTP/1.1 200")


def test_a_bad_json_body_is_refused_with_its_cause(roles):
    for body, cause in [(b"{", "line 1"), (b'{"text":"a","text":"b"}', "not valid JSON"), (b'{"text":1}', "$.text")]:
        reply = roles.call("app", "llm", "POST", "/echo", body)
        assert reply.status == 400 and cause in reply.message


def test_nothing_after_a_framing_conflict_is_served(roles):
    follower = b"GET /v0/hello HTTP/1.1\r\n" + CLOSE + b"\r\n"
    chunks = b"\r\n2\r\n{}\r\n0\r\n\r\n"
    assert statuses(roles, ECHO + b"Transfer-Encoding: chunked\r\n" + chunks + follower) == [200, 200]
    for framing in [
        b"Content-Length: 0\r\nTransfer-Encoding: chunked\r\n" + chunks,
        b"Content-Length: 2\r\nContent-Length: 0\r\n\r\n{}",
        b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}..0\r\n\r\n",
    ]:
        assert statuses(roles, ECHO + framing + follower) == [400]


def test_pipelined_requests_are_answered_in_order(roles):
    requests = [ECHO + b'Content-Length: 14\r\n\r\n{"text":"%03d"}' % number for number in range(300)]
    # The body of a refused request is never taken for the next one.
    decoy = ECHO + b'Content-Length: 14\r\n\r\n{"text":"999"}'
    requests.insert(7, b"POST /absent HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(decoy), decoy))
    connection = roles.connect("app", "llm")
    connection.sendall(b"".join(requests) + ECHO + CLOSE + b"\r\n")
    assert list(map(int, re.findall(rb'"text":"(\d+)"', read_to_end(connection)))) == list(range(300))


def test_a_slow_reader_holds_back_only_its_own_reply(roles):
    blocks = 2048
    connection = roles.connection("app", "llm")
    connection.request("POST", "/source", json.dumps({"blocks": blocks}))
    assert settled(lambda: roles.metric("llm", "blocks_total")) < blocks / 4
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200
    reply = connection.getresponse()
    assert sum(map(len, iter(lambda: reply.read(MIB), b""))) == blocks * 65536


def test_a_body_is_taken_only_as_fast_as_the_handler_reads_it(roles):
    assert roles.call("app", "llm", "POST", "/sink", (bytes(MIB) for _ in range(64))).json() == {"bytes": 64 * MIB}
    with pytest.raises(TimeoutError):
        connection = roles.connection("app", "llm")
        connection.sock.settimeout(2)
        connection.request("POST", "/stall", (bytes(MIB) for _ in range(64)))


def test_one_caller_cannot_take_every_connection(roles):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    held = [roles.machine.enter_context(roles.connect("app", "llm")) for _ in range(1024)]
    held[-1].sendall(ECHO + b"\r\n")
    assert held[-1].recv(12) == b"HTTP/1.1 200"
    with pytest.raises(OSError):
        roles.call("app", "llm", "GET", "/v0/hello")
    assert "too many open connections" in roles.audit("llm", "handshake")[0]["message"]
    assert roles.call("launcher", "llm", "GET", "/v0/hello").status == 200
    held[0].close()
    wait_until(lambda: roles.metric("llm", "connections") == 1023)
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200


def test_silent_connections_do_not_lock_callers_out(roles):
    port = int(roles.address("llm").rpartition(":")[2])
    silent = [roles.machine.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(400)]
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200
    assert silent[0].recv(1) == b""
    assert roles.metric("llm", "connections") <= 256


@pytest.mark.slow
def test_a_head_that_never_ends_is_cut_off(roles):
    idle, trickling = roles.connect("app", "llm"), roles.connect("app", "llm")
    with pytest.raises(OSError):
        trickling.sendall(ECHO + b"A: ")
        for _ in range(60):
            trickling.sendall(b"x")
            time.sleep(1)
    idle.sendall(ECHO + CLOSE + b"\r\n")
    assert read_to_end(idle).startswith(b"HTTP/1.1 200")


def test_operator_routes_and_role_routes_have_different_callers(roles):
    for method, path in [("GET", "/v0/log"), ("GET", "/v0/metrics"), ("GET", "/v0/approvals"), ("POST", "/operator")]:
        assert roles.call("launcher", "llm", method, path).status == 200
        refused = roles.call("app", "llm", method, path)
        assert (refused.status, refused.json()["rule"]) == (403, "operator")
    assert roles.call("app", "llm", "POST", "/echo").status == 200
    assert roles.call("launcher", "llm", "POST", "/echo").status == 403
    assert roles.call("app", "llm", "GET", "/echo").status == 404


def test_only_the_operator_answers_an_approval(roles):
    asking = roles.connection("app", "llm")
    asking.request("POST", "/ask", "{}")
    (waiting,) = wait_until(lambda: roles.call("launcher", "llm", "GET", "/v0/approvals").json()["approvals"])
    answer = {"id": waiting["id"], "allow": True}
    assert roles.call("app", "llm", "POST", "/v0/approvals", answer).status == 403
    assert roles.call("launcher", "llm", "POST", "/v0/approvals", answer).status == 200
    assert asking.getresponse().status == 200
    assert roles.call("launcher", "llm", "POST", "/v0/approvals", answer).status == 404
    assert "nobody answered" in roles.call("app", "llm", "POST", "/ask", {"seconds": 0}).json()["refusal"]


def test_a_flood_of_refusals_is_counted_and_cannot_hide_an_allowed_action(roles):
    flood = 5000
    connection = roles.connection("app", "llm")
    for _ in range(flood):
        connection.request("GET", "/absent")
        connection.getresponse().read()
    roles.call("app", "llm", "POST", "/note", {"text": "after the flood"})
    assert roles.metric("llm", "events_total", ',event="route",verdict="refuse"') == flood
    assert roles.stop("llm") == 0
    written = len(roles.audit("llm", "route"))
    assert 2000 <= written < flood
    assert written + sum(line.get("skipped", 0) for line in roles.audit("llm")) == flood
    assert [line["text"] for line in roles.audit("llm", "note")] == ["after the flood"]


def test_details_cannot_forge_or_flood_an_audit_line(roles):
    details = {"role": "kms", "verdict": "refuse", "lines": 'a\n{"event":"forged"}', "long": "x" * 10000}
    roles.call("app", "llm", "POST", "/note", details)
    line = roles.audit("llm")[-1]
    assert (line["role"], line["verdict"], line["lines"]) == ("llm", "allow", details["lines"])
    assert line["long"] == "x" * 8192 + "[1808 more bytes]"
