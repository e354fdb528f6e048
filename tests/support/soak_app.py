"""The app of the soak test: mixed load on every role, from well-behaved and from rude clients.

Its argument is a JSON object with the hosts' addresses, and it needs dialects.py and provider.py beside it.
For each line "SECONDS" on standard input it runs that long, lets go of everything, and prints its counts as JSON.
"""

import asyncio
import collections
import contextlib
import http.client
import itertools
import json
import os
import random
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

import grpc
import websockets
from dialects import DIALECTS

HOSTS = json.loads(sys.argv[1])
ORIGIN = HOSTS["origin"]
FS, BASH, NET = (os.environ[f"SHARNESS_AI_{name}_URL"] for name in ("FS", "BASH", "NET"))
LLM = os.environ["ANTHROPIC_BASE_URL"]
PATIENCE = 60
OPENER = urllib.request.build_opener()
QUESTIONS = itertools.count()
ADDRESSES = {}


def call(method, url, body=None):
    return OPENER.open(urllib.request.Request(url, body, method=method), timeout=PATIENCE)


def model_request(manner, size):
    messages = [{"role": "user", "content": "words " * size}]
    return json.dumps({"model": manner, "max_tokens": 9, "stream": True, "messages": messages}).encode()


def connect(url):
    address = urllib.parse.urlsplit(url)
    return socket.create_connection((address.hostname, address.port), PATIENCE)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def model(chance):
    with call("POST", LLM + "/v1/messages", model_request("plain", chance.randrange(100_000))) as reply:
        assert b"message_stop" in reply.read()


def model_that_resets(_chance):
    with contextlib.suppress(http.client.IncompleteRead, ConnectionError, urllib.error.HTTPError):
        with call("POST", LLM + "/v1/messages", model_request("reset", 10)) as reply:
            assert b"event: error" in reply.read(), "a dropped stream ended cleanly"


def model_that_stalls(chance):
    with call("POST", LLM + "/v1/messages", model_request("stall", 10)) as reply:
        assert reply.read(1)
        time.sleep(chance.random())


def other_models(chance):
    for dialect in (dialect for name, dialect in DIALECTS.items() if name != "messages"):
        path, body = dialect.request([dialect.said("words " * chance.randrange(20_000))], stream=True)
        with call("POST", LLM + path, json.dumps(body).encode()) as reply:
            assert reply.read() == b"".join(map(dialect.encode, dialect.events("Done."))), dialect.name


def fetch(_chance):
    with call("GET", ORIGIN + "/large") as reply:
        assert len(reply.read()) == 4 << 20


def slow_reader(chance):
    with call("GET", ORIGIN + "/large") as reply:
        for _ in range(chance.randrange(1, 20)):
            assert reply.read(1024)
            time.sleep(0.05)


def grpc_stream(chance):
    """HTTP/2 on both sides: one stream that is cancelled, and one with trailers."""
    with open(os.environ["SSL_CERT_FILE"], "rb") as roots:
        trust = grpc.ssl_channel_credentials(roots.read())
    with grpc.secure_channel(HOSTS["grpc"], trust) as channel:
        chat, messages = channel.stream_stream("/test.Echo/Chat"), [b"a" * chance.randrange(1, 100_000)] * 4
        cancelled, whole = (chat(iter(messages * count), timeout=PATIENCE) for count in (50, 1))
        assert next(cancelled) == b"hello"
        cancelled.cancel()
        assert list(whole) == [b"hello", *map(bytes.upper, messages)]
        assert dict(whole.trailing_metadata()) == {"seen": "nobody"}


def websocket(chance):
    async def talk():
        async with websockets.connect(HOSTS["websocket"], open_timeout=PATIENCE) as client:
            message = chance.randbytes(chance.randrange(200_000))
            await client.send(message)
            assert await client.recv() == message
            if chance.random() < 0.5:
                client.transport.abort()
                await client.wait_closed()

    asyncio.run(asyncio.wait_for(talk(), PATIENCE))


def tunnel(chance):
    """By name, to a host that answers once its input has ended."""
    with connect(HOSTS["tcp"]) as rude, connect(HOSTS["tcp"]) as connection:
        content = chance.randbytes(chance.randrange(500_000))
        rude.sendall(content)
        connection.sendall(content)
        connection.shutdown(socket.SHUT_WR)
        reset(rude)
        assert read_all(connection) == content


def lookups(chance):
    for name in (f"name-{chance.randrange(500)}.test" for _ in range(10)):
        address = socket.gethostbyname(name)
        assert ADDRESSES.setdefault(address, name) == name


def output_of(*argv):
    return subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout


def command_by_name(_chance):
    """HTTP/2 to a host that lacks it, through the profile's name server."""
    line = f"curl -sS --noproxy '*' -o /dev/null -w '%{{http_version}} %{{size_download}}' {ORIGIN}/large"
    assert output_of("sh", "-c", line) == b"2 4194304"


def ssh_login(_chance):
    assert output_of("sh", "-c", HOSTS["ssh"]) == b"soak\n"


def files(chance):
    url, content = f"{FS}/v0/files/soak-{threading.get_ident()}", b"line\n" * chance.randrange(50_000)
    call("PUT", url, content).close()
    with call("GET", url) as reply:
        assert reply.read() == content
    call("DELETE", url).close()


def command(_chance):
    done = subprocess.run("tr a-z A-Z", shell=True, input=b"soak", capture_output=True, timeout=PATIENCE)
    assert done.stdout == b"SOAK"


def terminals(_chance):
    """One that the route makes, and one that the shell client relays."""
    with call("POST", BASH + "/v0/run", json.dumps({"cmd": "tty", "pty": True}).encode()) as reply:
        assert json.load(reply)["stdout"].startswith("/dev/pts/")
    ours, theirs = os.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "rb", 0):
        argv = ["setsid", "--ctty", "--wait", "sh", "-c", "tty"]
        subprocess.run(argv, stdin=theirs, stdout=theirs, timeout=PATIENCE, check=True)
        assert screen.read(9) == b"/dev/pts/"


def approved_command(_chance):
    assert output_of("sharness-bash", "--profile", "admin", "-c", "echo approved") == b"approved\n"


def question(_chance):
    """No row has this path. It is refused at once until the person has begun to look for questions."""
    url, deadline = f"{ORIGIN}/asked/{next(QUESTIONS)}", time.monotonic() + PATIENCE
    while True:
        try:
            return call("GET", url).close()
        except urllib.error.HTTPError as refusal:
            if refusal.code != 403 or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def killed_command(_chance):
    with subprocess.Popen("yes", shell=True, stdout=subprocess.PIPE) as endless:
        assert endless.stdout.read(2) == b"y\n"
        endless.kill()


def half_open(chance):
    connection = connect(chance.choice([FS, BASH, NET, LLM]))
    target = chance.choice([b"PUT /v0/files/half", b"POST /v1/messages", b"POST /v0/run", b"POST /v0/fetch"])
    request = target + b" HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{"
    connection.sendall(request[: chance.randrange(len(request) + 1)])
    time.sleep(chance.random() / 2)
    chance.choice([reset, socket.socket.close])(connection)


def flood(_chance):
    """Refusals as fast as net gives them. They are pipelined, or this process's other threads would set the pace."""
    request = b"GET http://refused.test/ HTTP/1.1\r\nHost: refused.test\r\n"
    with connect(NET) as connection:
        connection.sendall((request + b"\r\n") * 499 + request + b"Connection: close\r\n\r\n")
        assert read_all(connection).count(b"HTTP/1.1 403 ") == 500


WORK = [
    model,
    model_that_resets,
    model_that_stalls,
    other_models,
    fetch,
    slow_reader,
    grpc_stream,
    websocket,
    tunnel,
    lookups,
    command_by_name,
    ssh_login,
    files,
    command,
    terminals,
    approved_command,
    question,
    killed_command,
    half_open,
    flood,
]


def repeat(work, deadline, counts, failures):
    chance = random.Random(work.__name__)
    while time.monotonic() < deadline:
        try:
            work(chance)
            counts[work.__name__] += 1
        except Exception as failure:
            failures.append(f"{work.__name__}: {failure!r}")
        time.sleep(0.02)


print("ready", flush=True)
for line in sys.stdin:
    done, failed, until = collections.Counter(), [], time.monotonic() + float(line)
    threads = [threading.Thread(target=repeat, args=(work, until, done, failed)) for work in WORK]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(
        json.dumps({"done": {work.__name__: done[work.__name__] for work in WORK}, "failed": failed[:20]}), flush=True
    )
