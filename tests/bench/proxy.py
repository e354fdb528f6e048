"""A client to a local nginx over TLS, through the bridge and sharness.net, beside the same through mitmproxy.

net writes its audit lines to a file, with no launcher to chain them; mitmproxy logs nothing. The client and nginx share
the cores with the proxy and hold both rates down, so the proxies' own processor time has rows too.
"""

import socket
import ssl
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Machine, descendants, free_port, peak_memory_mib, wait_until
from net_rig import Rig
from origin import Origin

NGINX = """daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 1000000;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl; root {folder}; ssl_protocols TLSv1.3; ssl_ecdh_curve X25519;
        ssl_certificate {folder}/origin/host.pem; ssl_certificate_key {folder}/origin/host.key;
    }}
}}"""
SIZES = {"small": 1 << 10, "usual": 200 << 20, "large": 2000 << 20}


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_host(machine: Machine, sizes: dict[str, int]) -> int:
    port, folder = free_port(), machine.folder
    for name, size in sizes.items():
        with open(folder / name, "wb") as sparse:
            sparse.truncate(size)
        with open(folder / name, "rb") as pages:  # or the side that goes first would pay for filling the page cache
            while pages.read(1 << 20):
                pass
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port))
    machine.spawn(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"], stderr=None)
    wait_until(lambda: listens(port))
    return port


@dataclass
class Client:
    """A bare client, so that the time is the proxy's: curl takes about as long over a request as net does."""

    proxy_port: int
    context: ssl.SSLContext
    host_port: int
    proxy_pids: list[int]

    def proxy_seconds(self) -> float:
        """The processor time that the proxy has used so far."""
        pids = [each for pid in self.proxy_pids for each in (pid, *descendants(pid))]
        threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def connect(self) -> ssl.SSLSocket:
        plain = socket.create_connection(("127.0.0.1", self.proxy_port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.sendall(f"CONNECT localhost:{self.host_port} HTTP/1.1\r\n\r\n".encode())
        assert plain.recv(4096).startswith(b"HTTP/1.1 200")
        return self.context.wrap_socket(plain, server_hostname="localhost")

    def seconds(self, name: str, size: int, connections: int, requests: int) -> float:
        request = f"GET /{name} HTTP/1.1\r\nHost: localhost:{self.host_port}\r\nUser-Agent: bench\r\n\r\n".encode()
        room, start = bytearray(1 << 16), time.perf_counter()
        for _ in range(connections):
            with self.connect() as connection:
                for _ in range(requests):
                    connection.write(request)
                    head, ended, body = connection.read(1 << 14).partition(b"\r\n\r\n")
                    assert ended and head.startswith(b"HTTP/1.1 200"), head
                    left = size - len(body)
                    while left and (length := connection.read(len(room), room)):
                        left -= length
                    assert not left
        return time.perf_counter() - start


def start_peer(machine: Machine, ca_file: Path, host_port: int) -> tuple[subprocess.Popen, Client]:
    """mitmproxy at its fastest: quiet, and streaming large bodies."""
    port, folder = free_port(), machine.folder / "mitmproxy"
    settings = [f"confdir={folder}", f"ssl_verify_upstream_trusted_ca={ca_file}", "stream_large_bodies=64k"]
    command = ["mitmdump", "-q", "--no-http2", "--listen-host", "127.0.0.1", "-p", str(port)]
    process = machine.spawn(command + [word for setting in settings for word in ("--set", setting)], stderr=None)
    wait_until(lambda: listens(port), 60)
    context = ssl.create_default_context(cafile=folder / "mitmproxy-ca-cert.pem")
    return process, Client(port, context, host_port, [process.pid])


def measure(folder: Path, quick: bool) -> list[dict]:
    sizes = {name: size // 10 if quick and name != "small" else size for name, size in SIZES.items()}
    with Machine(folder) as machine:
        origin = machine.enter_context(Origin(folder))  # for its certificates
        port = start_host(machine, sizes)
        rig = Rig(machine, origin, [{"host": "localhost", "port": port, "private": True, "methods": ["GET"]}])
        peer, peer_client = start_peer(machine, origin.ca_file, port)
        pids = [rig.roles.processes[role].pid for role in ("net", "app")]
        clients = Client(rig.port, ssl.create_default_context(cafile=rig.trust), port, pids), peer_client
        peer_name = "mitmproxy " + machine.run(["mitmdump", "--version"]).stdout.split()[1]
        for client in clients:  # each makes its certificate once
            client.seconds("small", sizes["small"], 1, 10)

        def compare(name: str, unit: str, must: int | None, rounds: int, rate: Callable[[Client], float]) -> dict:
            pairs = [[rate(client) for client in clients] for _ in range(1 if quick else rounds)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            row = {"name": name, "ours": ours, "peer": theirs, "peer_name": peer_name, "unit": unit}
            return row | {"must": must, "aim": None, "better": "higher"}

        def requests(connections: int, each: int) -> Callable[[Client], float]:
            return lambda client: connections * each / client.seconds("small", sizes["small"], connections, each)

        def bulk(name: str) -> Callable[[Client], float]:
            return lambda client: sizes[name] / 1e6 / client.seconds(name, sizes[name], 1, 1)

        def per_processor_second(name: str, count: int, amount: float) -> Callable[[Client], float]:
            def rate(client: Client) -> float:
                before = client.proxy_seconds()
                client.seconds(name, sizes[name], 1, count)
                return amount / (client.proxy_seconds() - before)

            return rate

        small, large = per_processor_second("small", 1000, 1000), per_processor_second("usual", 1, sizes["usual"] / 1e6)
        rows = [
            compare("Proxy, 1 KiB on a kept connection", "requests/s", 8, 5, requests(1, 1000)) | {"aim": 15},
            compare("Proxy, 1 KiB on a new connection", "requests/s", None, 3, requests(50, 1)),
            compare(f"Proxy, a {sizes['usual'] >> 20} MiB download", "MB/s", 3, 3, bulk("usual")),
            compare(f"Proxy, a {sizes['large'] >> 20} MiB download", "MB/s", 3, 1, bulk("large")),
            compare("Proxy, 1 KiB on a kept connection, by its processor time", "requests/s", None, 3, small),
            compare("Proxy, a download, by its processor time", "MB/s", None, 3, large),
        ]
        ours = peak_memory_mib(rig.roles.processes["net"].pid)
        name = f"Proxy, peak memory over all of these ({peer_name}: {peak_memory_mib(peer.pid):.0f} MiB)"
        memory = {"name": name, "ours": ours, "peer": None, "peer_name": None, "unit": "MiB"}
        return [*rows, memory | {"must": 32, "aim": None, "better": "lower"}]
