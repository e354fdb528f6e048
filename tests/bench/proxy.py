"""Compiled clients, npm and git in a whole session, against a local nginx over TLS. They reach it by name."""

import base64
import hashlib
import json
import random
import re
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path

from files_rig import git, host, make_repository
from harness import Machine, descendants, free_port, peak_memory_mib, proc_files, wait_until
from origin import Origin
from parity_registry import tgz_of
from shell_rig import App, grant_node, profiles

from workspace import interleave

NGINX = """daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log off; log_not_found off; keepalive_requests 1000000;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl; root {folder}; ssl_protocols TLSv1.3; ssl_ecdh_curve X25519;
        ssl_certificate {folder}/origin/host.pem; ssl_certificate_key {folder}/origin/host.key;
    }}
}}"""
RELAY = """daemon off; master_process off; pid {folder}/relay-{port}.pid; events {{}}
http {{
    access_log off; client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; ssl_ecdh_curve X25519;
        ssl_certificate {folder}/origin/host.pem; ssl_certificate_key {folder}/origin/host.key;
        location / {{
            proxy_pass https://127.0.0.1:{to}; proxy_ssl_protocols TLSv1.3; proxy_buffering off; proxy_buffer_size 256k;
            proxy_buffers 4 256k;
        }}
    }}
}}"""
# A host's own order of groups would decide much of a handshake's cost.
OPENSSL = "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nGroups = {groups}\n"
GROUPS = {"usual.cnf": "X25519:P-256:P-384", "p384.cnf": "P-384:P-256:X25519"}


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


def start_relay(machine: Machine, to: int) -> int:
    port = free_port()
    settings = machine.folder / f"relay-{port}.conf"
    settings.write_text(RELAY.format(folder=machine.folder, port=port, to=to))
    machine.spawn(["/usr/sbin/nginx", "-e", "stderr", "-c", settings], stderr=None)
    wait_until(lambda: listens(port))
    return port


def start_mitmproxy(machine: Machine, ca_file: Path, to: int) -> int:
    port = free_port()
    settings = [f"confdir={machine.folder}/mitmproxy", f"ssl_verify_upstream_trusted_ca={ca_file}"]
    command = ["mitmdump", "-q", "--no-http2", "--listen-host", "127.0.0.1", "-p", str(port)]
    command += ["--mode", f"reverse:https://localhost:{to}"]
    command += [word for setting in settings for word in ("--set", setting)]
    machine.spawn(command, {"OPENSSL_CONF": str(machine.workspace / "usual.cnf")}, stderr=None)
    wait_until(lambda: listens(port), 60)
    return port


def publish_packages(machine: Machine, count: int) -> None:
    """Each has 20 files of 2 KB. npm replaces the lockfile's public registry with the one it is given."""
    locked, chance = {}, random.Random(1)
    for name in (f"p{number}" for number in range(count)):
        files = {f"lib/{n}.js": chance.randbytes(1000).hex() for n in range(20)}
        archive = tgz_of(files | {"package.json": json.dumps({"name": name, "version": "1.0.0"})}, "package/")
        (machine.folder / f"{name}.tgz").write_bytes(archive)
        digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        resolved = f"https://registry.npmjs.org/{name}.tgz"
        locked[name] = {"version": "1.0.0", "resolved": resolved, "integrity": f"sha512-{digest}"}
    top = {"name": "bench", "dependencies": dict.fromkeys(locked, "1.0.0")}
    packages = {"": top} | {f"node_modules/{name}": entry for name, entry in locked.items()}
    lock = {"name": "bench", "lockfileVersion": 3, "packages": packages}
    make_repository(
        machine, {"package.json": json.dumps(top), "package-lock.json": json.dumps(lock), ".gitignore": "/*/\n"}
    )


def publish_repository(machine: Machine, megabytes: int) -> None:
    source, chance = machine.folder / "source", random.Random(1)
    source.mkdir()
    for number in range(megabytes * 5):
        (source / str(number)).write_bytes(chance.randbytes(200_000))
    host(machine, "git init -q && git config core.compression 0 && git config pack.window 0 && git add .", cwd=source)
    git(machine, "-c", "user.name=A", "-c", "user.email=a@example.test", "commit", "-qm", "all", cwd=source)
    host(machine, "git repack -adq && git update-server-info && mv .git ../large.git", cwd=source)


def measure(folder: Path, quick: bool) -> list[dict]:
    packages, megabytes, rounds = (30, 20, 1) if quick else (300, 200, 3)
    with Machine(folder) as machine:
        origin = machine.enter_context(Origin(folder))  # for its certificates
        port = start_host(machine, {"small": 1 << 10, "large": megabytes << 20})
        publish_packages(machine, packages)
        publish_repository(machine, megabytes)
        for name, groups in GROUPS.items():
            (machine.workspace / name).write_text(OPENSSL.format(groups=groups))
        manifest = machine.manifest()
        origin.allow(manifest, port=port, methods=["GET"])
        programs = grant_node(machine, profiles(manifest)["develop"]["policy"])
        app = App(machine, manifest)
        trust = dict.fromkeys(("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"), str(origin.ca_file))

        def compare(script: str, peer_port: int, figure: Callable[[str, float], float]) -> dict:
            """`figure` takes what the script has printed, and its seconds."""

            def timed(run: Callable[[str], str], authority: str) -> float:
                for made in ("node_modules", "cache", "clone"):
                    shutil.rmtree(machine.workspace / made, ignore_errors=True)
                app.ok("sync")
                started = time.perf_counter()
                output = run(f"PATH={programs}:$PATH; " + script.replace("HOST", f"https://{authority}"))
                return figure(output, time.perf_counter() - started)

            def outside(line: str) -> str:
                return machine.run(["sh", "-c", line], trust, check=True).stdout

            return interleave(
                lambda: timed(app.ok, f"origin.test:{port}"), lambda: timed(outside, f"localhost:{peer_port}"), rounds
            )

        def rate(output: str, _: float) -> float:
            if "Non-2xx" in output:
                raise RuntimeError(output)
            return float(re.search(r"Requests/sec: +([\d.]+)", output)[1])

        mitmproxy, chain = (
            start_mitmproxy(machine, origin.ca_file, port),
            start_relay(machine, start_relay(machine, port)),
        )
        wrk = "wrk -t1 -c8 -d2s HOST/small"
        closing = "OPENSSL_CONF={} " + wrk + " -H 'Connection: close'"
        rates = {"unit": "requests/s", "better": "higher", "peer_name": "mitmproxy"}
        times = {"unit": "s", "better": "lower", "peer_name": "direct", "must": 1.25, "aim": 1.1}
        rows = [
            compare(wrk, mitmproxy, rate) | rates | {"name": "1 KiB on kept connections", "must": 8, "aim": 15},
            compare(closing.format("usual.cnf"), mitmproxy, rate)
            | rates
            | {"name": "1 KiB on new connections", "must": 4, "aim": 8},
            compare(closing.format("p384.cnf"), mitmproxy, rate)
            | rates
            | {"name": "the same from a client that prefers P-384", "must": 4, "aim": 8},
            compare("curl -sf --http1.1 -o /dev/null HOST/large", chain, lambda _, seconds: megabytes * 1.049 / seconds)
            | {"name": f"a {megabytes} MiB download", "unit": "MB/s", "better": "higher"}
            | {"peer_name": "two chained nginx", "must": 0.85, "aim": 1},
            compare(
                "npm ci --silent --no-audit --no-update-notifier --cache cache --registry HOST", port, lambda _, s: s
            )
            | times
            | {"name": f"npm ci of {packages} packages"},
            compare("git clone -q HOST/large.git clone", port, lambda _, seconds: seconds)
            | times
            | {"name": f"git clone of {megabytes} MB"},
        ]
        nets = [
            pid for pid, name in proc_files(descendants(app.process.pid), "comm").items() if name == "sharness.net\n"
        ]
        memory = {"name": "net's peak memory over all of these", "ours": max(map(peak_memory_mib, nets)), "unit": "MiB"}
        return [*rows, memory | {"must": 32, "better": "lower"}]
