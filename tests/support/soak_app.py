"""The app of the soak test: mixed load on every role, from well-behaved and from rude clients.

For each line "SECONDS" on standard input it runs that long, lets go of everything, and prints its counts as JSON.
"""

import collections
import contextlib
import http.client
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

ORIGIN = sys.argv[1]
FS, BASH, NET = (os.environ[f"SHARNESS_AI_{name}_URL"] for name in ("FS", "BASH", "NET"))
LLM = os.environ["ANTHROPIC_BASE_URL"]
PATIENCE = 60
OPENER = urllib.request.build_opener()


def call(method, url, body=None):
    return OPENER.open(urllib.request.Request(url, body, method=method), timeout=PATIENCE)


def model_request(manner, size):
    messages = [{"role": "user", "content": "words " * size}]
    return json.dumps({"model": manner, "max_tokens": 9, "stream": True, "messages": messages}).encode()


def connect(url):
    address = urllib.parse.urlsplit(url)
    return socket.create_connection((address.hostname, address.port), PATIENCE)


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


def fetch(_chance):
    with call("GET", ORIGIN + "/large") as reply:
        assert len(reply.read()) == 4 << 20


def slow_reader(chance):
    with call("GET", ORIGIN + "/large") as reply:
        for _ in range(chance.randrange(1, 20)):
            assert reply.read(1024)
            time.sleep(0.05)


def files(chance):
    url, content = f"{FS}/v0/files/soak-{threading.get_ident()}", b"line\n" * chance.randrange(50_000)
    call("PUT", url, content).close()
    with call("GET", url) as reply:
        assert reply.read() == content
    call("DELETE", url).close()


def command(_chance):
    done = subprocess.run("tr a-z A-Z", shell=True, input=b"soak", capture_output=True, timeout=PATIENCE)
    assert done.stdout == b"SOAK"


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
    """Refusals as fast as net gives them."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(NET).netloc, timeout=PATIENCE)
    with contextlib.closing(connection):
        for _ in range(500):
            connection.request("GET", "http://refused.test/")
            reply = connection.getresponse()
            assert reply.status == 403 and reply.read()


WORK = [
    model,
    model_that_resets,
    model_that_stalls,
    fetch,
    slow_reader,
    files,
    command,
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
