"""What the bridge and sharness.llm add to a request, beside nginx as a mutual-TLS proxy; event delay; memory."""

import http.client
import json
import queue
import random
import shutil
import socket
import statistics
import time
from pathlib import Path

from harness import Machine, descendants, free_port, wait_until
from llm_rig import Gateway, question
from provider import USAGE, Request, Wire
from scanner import source_text

NGINX = """
daemon off; master_process off; pid {folder}/nginx-{port}.pid; error_log stderr;
events {{}}
http {{
  access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  client_max_body_size 64m; keepalive_requests 1000000; proxy_http_version 1.1; proxy_set_header Connection "";
  upstream next {{ server 127.0.0.1:{to}; keepalive 4; }}
  server {{ {server} }}
}}
"""
AS_GATEWAY = """
  listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; ssl_verify_client on;
  ssl_certificate {keys}/llm.pem; ssl_certificate_key {keys}/llm.key; ssl_client_certificate {keys}/ca.pem;
  client_body_buffer_size 16m; location / {{ proxy_pass http://next; }}
"""
AS_BRIDGE = """
  listen 127.0.0.1:{port}; proxy_ssl_protocols TLSv1.3;
  proxy_ssl_certificate {keys}/app.pem; proxy_ssl_certificate_key {keys}/app.key;
  proxy_request_buffering off; client_body_buffer_size 256k; location / {{ proxy_pass https://next; }}
"""
EVENT = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a few words"}}


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port)


def start_nginx(machine: Machine, gateway: Gateway, server: str, to: int) -> int:
    port = free_port()
    settings, server = machine.folder / f"nginx-{port}.conf", server.format(port=port, keys=gateway.roles.identity)
    settings.write_text(NGINX.format(folder=machine.folder, port=port, to=to, server=server))
    machine.spawn([shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", settings])
    wait_until((machine.folder / f"nginx-{port}.pid").exists)
    return port


def through_nginx(machine: Machine, gateway: Gateway) -> list[http.client.HTTPConnection]:
    """Through one, and through two: the same processes and cipher passes as ours, with no checks."""
    port = start_nginx(machine, gateway, AS_GATEWAY, gateway.provider.port)
    gateway.roles.addresses["nginx"] = f"tcp:127.0.0.1:{port}"
    connection = gateway.roles.connection("app", "nginx")
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return [connection, connect(start_nginx(machine, gateway, AS_BRIDGE, port))]


def conversation(size: int) -> bytes:
    """Tool results of 8 KB of source text. Its first and last messages are the marks FIRST! and LAST!!."""
    text = source_text(size * 15 // 16).decode(errors="ignore")
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": text[at : at + 8192]} for at in range(0, len(text), 8192)
    ]
    messages = [
        {"role": "user", "content": content} for content in ("FIRST!", *([block] for block in results), "LAST!!")
    ]
    return json.dumps(question(messages=messages), ensure_ascii=False).encode()


def milliseconds(connection: http.client.HTTPConnection, body: bytes) -> float:
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    response = connection.getresponse()
    response.read()
    if response.status != 200:
        raise RuntimeError(f"status {response.status}")
    return (time.perf_counter() - start) * 1000


def added(paths: list[http.client.HTTPConnection], body: bytes, mark: bytes, rounds: int, **row: object) -> list[dict]:
    """`paths` are direct, ours, one nginx and two. Each round changes the body at the mark."""
    # A path is slower after one that has taken long, so the order changes.
    times, chance = {path: [] for path in paths}, random.Random(1)
    for number in range(rounds):
        changed = body.replace(mark, b"%06d" % number, 1)
        for path in chance.sample(paths, len(paths)):
            times[path].append(milliseconds(path, changed))
    direct, ours, one, two = map(statistics.median, times.values())
    shared = {"ours": ours - direct, "unit": "ms", "better": "lower"}
    return [
        shared | {"peer": one - direct, "peer_name": "nginx"} | row,
        shared | {"peer": two - direct, "peer_name": "two chained nginx", "name": "the same, beside two proxies"},
    ]


def event_delay(gateway: Gateway, port: int, rounds: int) -> float:
    wires, finish = queue.Queue(), queue.Queue()
    gateway.provider.respond = lambda _, wire: (wire.start_stream(), wires.put(wire), finish.get())
    streams = []
    for connection in (connect(gateway.provider.port), connect(port)):
        connection.request("POST", "/v1/messages", json.dumps(question(stream=True)).encode())
        streams.append((connection.getresponse(), wires.get()))

    def one_event(response: http.client.HTTPResponse, wire: Wire) -> float:
        start = time.perf_counter()
        wire.event(EVENT)
        response.read1()
        return (time.perf_counter() - start) * 1000

    times = [[one_event(*stream) for stream in streams] for _ in range(rounds)]
    direct, ours = map(statistics.median, zip(*times, strict=True))
    return ours - direct


def mebibytes_with_streams(gateway: Gateway, port: int, body: bytes, count: int) -> float:
    def respond(_: Request, wire: Wire) -> None:
        gateway.provider.requests.clear()
        wire.start_stream()
        wire.event(EVENT)
        wire.rfile.read(1)

    gateway.provider.respond = respond
    connections = [connect(port) for _ in range(count)]
    for number, connection in enumerate(connections):
        connection.request("POST", "/v1/messages", body.replace(b"FIRST!", b"%06d" % number, 1))
        connection.getresponse().read1()
    roots = [gateway.roles.processes[role].pid for role in ("llm", "app")]
    reports = (Path(f"/proc/{pid}/smaps_rollup").read_text() for root in roots for pid in (root, *descendants(root)))
    return sum(int(report.split("Pss:")[1].split()[0]) for report in reports) / 1024


def measure(folder: Path, quick: bool) -> list[dict]:
    rounds = 20 if quick else 300
    with Machine(folder) as machine:
        gateway = Gateway(machine)
        provider, port, body = gateway.provider, gateway.bridge(), conversation(1 << 20)
        absolute = {"peer": None, "peer_name": None, "better": "lower", "aim": None}
        delay = event_delay(gateway, port, 5 * rounds)
        provider.respond = lambda _, wire: (provider.requests.clear(), wire.whole(200, {"usage": USAGE}))
        paths = [connect(provider.port), connect(port), *through_nginx(machine, gateway)]
        rows = [
            added(paths, conversation(1 << 10), b"FIRST!", rounds, name="added to a 1 KiB model request")[0],
            *added(paths, body, b"FIRST!", rounds, name="added to a new 1 MiB model request", must=3, aim=2),
            *added(paths, body, b"LAST!!", rounds, name="added to one whose history repeats", must=1.5, aim=1.2),
        ]
        memory = mebibytes_with_streams(gateway, port, body, 100)
        provider.respond = lambda _, wire: (provider.requests.clear(), wire.whole(200, {"usage": USAGE}))
        large = conversation(10 << 20)
        rows += added(paths, large, b"FIRST!", rounds // 5, name="added to a new 10 MiB model request", must=4)
    return [
        *rows,
        absolute | {"name": "delay of a streamed event", "ours": delay, "unit": "ms", "must": 1},
        absolute | {"name": "llm and its bridge with 100 open streams", "ours": memory, "unit": "MiB", "must": 64},
    ]
