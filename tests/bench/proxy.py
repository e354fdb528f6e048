"""curl to a local nginx over TLS, through the bridge and sharness.net, beside the same through mitmproxy."""

import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import Machine, free_port, wait_until
from net_rig import Rig, peak_memory_mib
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
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port))
    machine.spawn(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"], stderr=None)
    wait_until(lambda: listens(port))
    return port


def start_peer(machine: Machine, ca_file: Path) -> tuple[subprocess.Popen, list]:
    """mitmproxy at its fastest: quiet, and streaming large bodies. Returns it and a curl that uses it."""
    port, folder = free_port(), machine.folder / "mitmproxy"
    settings = [f"confdir={folder}", f"ssl_verify_upstream_trusted_ca={ca_file}", "stream_large_bodies=64k"]
    command = ["mitmdump", "-q", "--no-http2", "--listen-host", "127.0.0.1", "-p", str(port)]
    process = machine.spawn(command + [word for setting in settings for word in ("--set", setting)], stderr=None)
    wait_until(lambda: listens(port), 60)
    return process, ["curl", "-sS", "--proxy", f"127.0.0.1:{port}", "--cacert", folder / "mitmproxy-ca-cert.pem"]


def seconds(machine: Machine, curl: list, url: str, size: int, count: int, options: tuple[str, ...] = ()) -> float:
    command = [*curl, *options, "-w", "%{stderr}%{http_code} %{size_download}\n", f"{url}?[1-{count}]"]
    start = time.perf_counter()
    done = machine.run(command, stdout=subprocess.DEVNULL, timeout=300)
    elapsed = time.perf_counter() - start
    assert done.stderr.splitlines() == [f"200 {size}"] * count, done.stderr[:500]
    return elapsed


def measure(folder: Path, quick: bool) -> list[dict]:
    sizes = {name: size // 10 if quick and name != "small" else size for name, size in SIZES.items()}
    with Machine(folder) as machine:
        origin = machine.enter_context(Origin(folder))  # for its certificates
        port = start_host(machine, sizes)
        rig = Rig(machine, origin, [{"host": "localhost", "port": port, "private": True, "methods": ["GET"]}])
        peer, peer_curl = start_peer(machine, origin.ca_file)
        peer_name = "mitmproxy " + machine.run(["mitmdump", "--version"]).stdout.split()[1]

        def compare(name: str, unit: str, must: int | None, rounds: int, rate: Callable[[list], float]) -> dict:
            pairs = [(rate(rig.curl_command()), rate(peer_curl)) for _ in range(1 if quick else rounds)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            row = {"name": name, "ours": ours, "peer": theirs, "peer_name": peer_name, "unit": unit}
            return row | {"must": must, "aim": None, "better": "higher"}

        def requests(count: int, *options: str) -> Callable[[list], float]:
            url = f"https://localhost:{port}/small"
            return lambda curl: count / seconds(machine, curl, url, sizes["small"], count, options)

        def bulk(name: str) -> Callable[[list], float]:
            url = f"https://localhost:{port}/{name}"
            return lambda curl: sizes[name] / 1e6 / seconds(machine, curl, url, sizes[name], 1)

        rows = [
            compare("Proxy, 1 KiB on a kept connection", "requests/s", 8, 3, requests(300 if quick else 1500)),
            compare("Proxy, a new connection each", "requests/s", None, 3, requests(50, "-H", "Connection: close")),
            compare(f"Proxy, a {sizes['usual'] >> 20} MiB download", "MB/s", 3, 3, bulk("usual")),
            compare(f"Proxy, a {sizes['large'] >> 20} MiB download", "MB/s", 3, 1, bulk("large")),
        ]
        ours = peak_memory_mib(rig.roles.processes["net"].pid)
        name = f"Proxy, peak memory over all of these ({peer_name}: {peak_memory_mib(peer.pid):.0f} MiB)"
        memory = {"name": name, "ours": ours, "peer": None, "peer_name": None, "unit": "MiB"}
        return [*rows, memory | {"must": 32, "aim": None, "better": "lower"}]
