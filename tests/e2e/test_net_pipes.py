"""What net carries unread, on rows that allow it: WebSocket and plain TCP. And how it refuses each other protocol."""

import asyncio
import contextlib
import json
import os
import re
import signal
import socket
import ssl
import tempfile
import threading
from pathlib import Path

import pytest
import websockets
from attended import Attended, allow_now
from harness import fake_secret, free_port, settled, wait_until
from net_hosts import read_all, tcp_host
from net_http2 import Host
from net_rig import CompanyProxy, Rig, refused
from origin import Origin

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("/missing/initdb")).parent


def tcp_row(port, **keys):
    return {"host": "db.test", "scheme": "tcp", "port": port, "address": "127.0.0.1"} | keys


def tunnel(rig, authority):
    connection = rig.connect()
    connection.sendall(f"CONNECT {authority} HTTP/1.1\r\n\r\n".encode())
    assert connection.recv(19, socket.MSG_WAITALL) == b"HTTP/1.1 200 OK\r\n\r\n"
    return connection


@pytest.mark.parametrize("tls", [True, False])
def test_a_websocket_is_checked_injected_and_carried(machine, tls):
    host, key, seen = Host(machine.folder), fake_secret("", 40), []
    host.scheme, host.port = "https" if tls else "http", free_port()
    rows = [host.row(paths=["/chat"], websocket=True, inject={"secret": "key"}), host.row(paths=["/page"])]
    rig = Rig(machine, host, rows, secrets={"key": key})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(host.files / "host.pem", host.files / "host.key")
    trust = {"ssl": ssl.create_default_context(cafile=rig.trust), "server_hostname": host.host} if tls else {}

    async def serve(client):
        seen.append(client.request_headers["Authorization"])
        await client.send(seen[-1])
        async for message in client:
            await client.send(message)

    def connect(path):
        url = f"{'wss' if tls else 'ws'}://{host.authority}{path}"
        return websockets.connect(url, sock=tunnel(rig, host.authority), max_size=None, **trust)

    async def talk():
        async with websockets.serve(serve, "127.0.0.1", host.port, ssl=context if tls else None, max_size=None):
            async with connect("/chat") as client:
                assert (await client.recv()).endswith("****")
                for message in ("a", key[:3], os.urandom(5 << 20)):
                    await client.send(message)
                    assert await client.recv() == message
            for path in ("/page", "/other"):
                with pytest.raises(websockets.InvalidStatusCode, match="403"):
                    await connect(path)

    asyncio.run(asyncio.wait_for(talk(), 60))
    assert seen == [f"Bearer {key}"]
    assert [(line["status"], line["carries"]) for line in rig.requests()] == [
        (101, "websocket"),
        *[(403, "websocket")] * 2,
    ]
    assert rig.logged("net.hosts.websocket")["remedy"].endswith("--path /page --websocket")
    assert wait_until(lambda: rig.roles.audit("net", "closed"))[0]["sent"] > 5 << 20


def test_nothing_passes_unread_until_the_host_has_switched(machine):
    origin = machine.enter_context(Origin(machine.folder))
    rig = Rig(machine, origin, [origin.row(paths=["/chat"], websocket=True)])
    origin.routes["/chat"] = lambda exchange: exchange.reply("no", 404)
    origin.routes["/chat/h2c"] = lambda exchange: exchange.begin(101, {"Connection": "Upgrade", "Upgrade": "h2c"})
    connection = rig.tunnel(origin.authority)
    connection.sendall(
        b"GET /chat HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
        b"GET /admin HTTP/1.1\r\nConnection: close\r\n\r\n"
    )
    replies = read_all(connection)
    assert replies.startswith(b"HTTP/1.1 404") and b"\r\nno\r\n" in replies and b"net.hosts.paths" in replies
    assert rig.request(origin.authority, "/chat/h2c", headers=UPGRADE).status == 502
    assert refused(rig.request(origin.authority, "/chat", "POST", UPGRADE), "net.protocol")
    assert refused(
        rig.request(origin.authority, "/chat", headers=UPGRADE | {"Upgrade": "websocket, h2c"}), "net.protocol"
    )
    assert [seen.target for seen in origin.requests] == ["/chat", "/chat/h2c"]


@pytest.mark.parametrize("way", ["direct", "company proxy"])
def test_a_tcp_row_carries_bytes_and_each_half_close(machine, way):
    heard, data = [], os.urandom(8 << 20)

    def serve(connection):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        heard.append(read_all(connection))

    port, proxy = tcp_host(machine, serve), machine.enter_context(CompanyProxy())
    counter = tcp_host(machine, lambda connection: connection.sendall(b"%d" % len(read_all(connection))))
    rows = [tcp_row(port), tcp_row(counter), {"host": "far.test", "scheme": "tcp", "port": port}]
    rig = Rig(machine, None, rows, env={"https_proxy": proxy.url})
    if way == "company proxy":
        assert read_all(tunnel(rig, f"far.test:{port}")) == data and proxy.targets == [f"far.test:{port}"]
        return
    connection = tunnel(rig, f"db.test:{port}")
    assert read_all(connection) == data
    connection.sendall(data)
    connection.close()
    assert wait_until(lambda: heard) == [data]
    eager = rig.connect()
    eager.sendall(f"CONNECT db.test:{counter} HTTP/1.1\r\n\r\nabc".encode())
    eager.shutdown(socket.SHUT_WR)
    assert read_all(eager).endswith(b"\r\n\r\n3")
    line, closed = rig.requests()[0], wait_until(lambda: rig.roles.audit("net", "closed"))[0]
    assert (line["carries"], line["host"], line["port"], line["verdict"]) == ("tcp", "db.test", port, "allow")
    assert (closed["sent"], closed["received"]) == (len(data), len(data))


def test_a_client_that_does_not_read_holds_the_host_back(machine):
    sent = []

    def serve(connection):
        for _ in range(64):
            connection.sendall(bytes(1 << 20))
            sent.append(1)

    port = tcp_host(machine, serve)
    connection = tunnel(Rig(machine, None, [tcp_row(port)]), f"db.test:{port}")
    wait_until(lambda: sent)
    settled(lambda: len(sent))
    assert len(sent) < 32 and len(read_all(connection)) == 64 << 20


def test_a_tcp_row_has_the_same_checks(machine):
    reached = []
    port = tcp_host(machine, lambda connection: (reached.append(1), connection.sendall(b"welcome")))
    local = {"host": "localhost", "scheme": "tcp", "port": port}
    rows = [
        local,
        tcp_row(port, callers=["bash"]),
        tcp_row(port, host="web.test", scheme="https"),
        tcp_row(1, host="off.test"),
    ]
    rig = Rig(machine, None, rows)

    def answer(authority, rig=rig):
        connection = tunnel(rig, authority)
        connection.sendall(b"\1\2\3")
        return connection.recv(4096).decode()

    assert "(rule net.hosts.private)" in answer(f"localhost:{port}")
    assert "(rule net.hosts.callers)" in answer(f"db.test:{port}")
    assert "(rule net.protocol)" in answer(f"web.test:{port}")
    assert "(rule net.url)" in answer(f"127.0.0.1:{port}")
    assert f"allow --host other.test --port {port} --scheme tcp\r\n" in answer(f"other.test:{port}")
    assert "the request to off.test failed" in answer("off.test:1")
    assert b"(rule net.hosts.private)" in rig.request(f"localhost:{port}").body
    assert reached == []
    assert answer(f"localhost:{port}", Rig(machine, None, [local | {"private": True}])) == "welcome"


def forwarder(machine, rig, authority):
    """A port that leads into a tunnel, for a client that knows no proxy."""

    def serve(client):
        far = tunnel(rig, authority)

        def send_on():
            with contextlib.suppress(OSError):  # the far end closes first
                for data in iter(lambda: client.recv(1 << 16), b""):
                    far.sendall(data)

        threading.Thread(target=send_on, daemon=True).start()
        for data in iter(lambda: far.recv(1 << 16), b""):
            client.sendall(data)

    return tcp_host(machine, serve)


@pytest.mark.once
def test_each_client_shows_its_refusal(machine):
    rig = Rig(machine, None, [])
    port = forwarder(machine, rig, "db.test:5432")
    for mode in ("disable", "require"):
        ran = machine.run([POSTGRES / "psql", f"host=127.0.0.1 port={port} user=me sslmode={mode}"])
        assert "FATAL:  sharness.net refused" in ran.stderr and "--port 5432 --scheme tcp" in ran.stderr
    ran = machine.run(["ssh", "-F", "none", "-p", str(forwarder(machine, rig, "forge.test:22")), "git@127.0.0.1"])
    assert "sharness-ai manifest allow --ssh forge.test" in ran.stderr
    for redis in tunnel(rig, "cache.test:6379"), rig.tunnel("cache.test:6379"):
        redis.sendall(b"*1\r\n$4\r\nPING\r\n")
        assert re.fullmatch(rb"-ERR sharness.net refused .* --port 6379 --scheme tcp\r\n", read_all(redis))
    assert refused(rig.request("cache.test:6379"), "net.hosts")
    packet = read_all(tunnel(rig, "db.test:3306"))
    assert int.from_bytes(packet[:4], "little") == len(packet) - 4 and packet[4:].startswith(
        b"\xff\x6a\x04sharness.net"
    )


def start_postgres(machine):
    """Returns its port. It will not run as root."""
    folder, port = Path(machine.enter_context(tempfile.TemporaryDirectory())), free_port()
    wrapper = []
    if os.getuid() == 0:
        os.chown(folder, 65534, 65534)
        wrapper = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    made = machine.run([*wrapper, POSTGRES / "initdb", "-N", "-U", "me", "-A", "trust", folder], cwd=folder)
    assert made.returncode == 0, made.stderr
    server = machine.spawn([*wrapper, POSTGRES / "postgres", "-D", folder, "-p", str(port), "-k", ""], cwd=folder)
    machine.callback(lambda: (server.send_signal(signal.SIGQUIT), server.wait()))
    wait_until(lambda: machine.run([POSTGRES / "pg_isready", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0)
    return port


@pytest.mark.once
def test_psql_reaches_postgres_from_a_session(machine):
    port, manifest = start_postgres(machine), machine.manifest()
    manifest["components"]["net"]["hosts"] = [tcp_row(port)]
    psql = f"{POSTGRES}/psql -At -U me -d postgres -p {port}"
    script = f"""seq 200000 | {psql} -h db.test -c 'create table t (n int)' -c 'copy t from stdin'
        {psql} -h db.test -c 'select n from t' | tail -1
        {psql} -h other.test -c 'select 1'"""
    done = machine.launch(manifest, "sharness-bash", "-c", script)
    assert done.stdout == "CREATE TABLE\nCOPY 200000\n200000\n", done.stderr
    assert f"--host other.test --port {port} --scheme tcp" in done.stderr
    lines = [(line["host"], line["verdict"]) for line in machine.audit() if line.get("carries") == "tcp"]
    assert lines[:3] == [("db.test", "allow"), ("db.test", "allow"), ("other.test", "refuse")]


def test_the_person_is_asked_about_a_connection_and_can_take_it_back(machine):
    port = tcp_host(machine, lambda connection: (connection.sendall(connection.recv(9).upper()), connection.recv(1)))
    machine.env["https_proxy"] = machine.enter_context(CompanyProxy()).url
    app = Attended(machine, machine.manifest())
    job = app.begin(f"exec 3<>/dev/tcp/db.test/{port}; echo hello >&3; head -1 <&3 >heard; cat <&3; echo ended")
    assert "not inspected" in app.answer(f"tcp://db.test:{port}", "s")
    wait_until(
        lambda: (machine.workspace / "heard").exists() and (machine.workspace / "heard").read_text() == "HELLO\n"
    )
    allow_now(machine, "--remove", "--host", "db.test")
    assert app.result(job).stdout == "ended\n"


@pytest.mark.once
def test_the_commands_know_these_rows(machine):
    path = machine.folder / "manifest.json"
    path.write_text(json.dumps(machine.manifest()))

    def allow(*flags):
        return machine.cli("manifest", "allow", "--manifest", path, *flags)

    def why(url):
        return machine.cli("why", "--manifest", path, "--host", url)

    assert "--port 5432 --scheme tcp" in why("tcp://db.test:5432").stdout
    assert "needs a port" in allow("--host", "db.test", "--scheme", "tcp").stderr
    assert "cannot have `paths`" in allow("--host", "db.test:1", "--scheme", "tcp", "--path", "/a").stderr
    assert allow("--host", "db.test:5432", "--scheme", "tcp").returncode == allow("--host", "chat.test").returncode == 0
    assert [why(url).returncode for url in ("tcp://db.test:5432", "https://db.test:5432", "wss://chat.test")] == [
        0,
        1,
        1,
    ]
    assert allow("--host", "chat.test", "--websocket").returncode == why("wss://chat.test/a").returncode == 0
    shown = " ".join(machine.cli("manifest", "show", path).stdout.split())
    assert "tcp://db.test:5432; any protocol, and its content is not inspected" in shown and "WebSocket" in shown
