"""Scripted far ends for net's tests: a TCP host, a name server, a git host and two package registries."""

import base64
import hashlib
import io
import json
import os
import random
import shlex
import socketserver
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path
from typing import Any

from origin import Exchange, Origin, Route


def tcp_host(machine, serve):
    """Calls `serve` with each connection. Returns the port."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: serve(connection))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    machine.callback(server.server_close)
    machine.callback(server.shutdown)
    return server.server_address[1]


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


class NameServer(socketserver.UDPServer):
    """On port 53 of a loopback address of its own. Every name is 127.0.0.1, except that slow.* gets no answer."""

    def __init__(self) -> None:
        self.address = f"127.{random.randrange(1, 255)}.{random.randrange(255)}.53"
        super().__init__((self.address, 53), socketserver.BaseRequestHandler)
        self.asked: set[str] = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client: Any) -> None:
        query, at, labels = request[0], 12, []
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += query[at] + 1
        self.asked.add(".".join(labels))
        wants_v4 = query[at + 1 : at + 3] == b"\0\1"
        head = query[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_v4, 0, 0, 0, 0])
        record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1])
        if labels[0] != "slow":
            self.socket.sendto(head + query[12 : at + 5] + record * wants_v4, client)


def with_mounts(mounts: dict[str, Path]) -> list[str]:
    """The start of a command that sees other files at these paths, in a mount namespace of its own."""
    script = "".join(f"mount --bind {shlex.quote(str(source))} {path} && " for path, source in mounts.items())
    if os.geteuid() == 0:
        return ["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"]
    script += 'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    return ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script, "sh"]


def git_host(root: Path, push_authorization: str) -> Route:
    """git's own smart-HTTP backend. Anyone may fetch; a push needs the given Authorization header."""

    def route(host: Exchange) -> None:
        path, _, query = host.target.partition("?")
        body = host.body()
        if "git-receive-pack" in host.target and host.headers["Authorization"] != push_authorization:
            return host.reply("who are you?", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": host.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": host.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": host.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": host.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return host.reply(content, int(headers.pop("Status", "200")[:3]), headers)

    return route


def publish_npm(origin: Origin, source: str) -> None:
    """The package @scope/greet, whose index.js is `source`."""
    about = {"name": "@scope/greet", "version": "1.0.0"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(about), "index.js": source}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    tarball = "/@scope/greet/-/greet-1.0.0.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    version = about | {"dist": {"tarball": origin.url(tarball), "integrity": integrity}}
    listing = {"name": about["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    origin.routes |= {"/@scope%2fgreet": json.dumps(listing), tarball: packed.getvalue()}


def publish_wheel(origin: Origin, source: str) -> None:
    """The project greet under /simple/, whose greet.py is `source`."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("greet.py", source)
        archive.writestr("greet-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n")
        archive.writestr("greet-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("greet-1.0.dist-info/RECORD", "")
    wheel = "/files/greet-1.0-py3-none-any.whl"
    page = f'<!DOCTYPE html><a href="{wheel}#sha256={hashlib.sha256(packed.getvalue()).hexdigest()}">greet</a>'
    origin.routes[wheel] = packed.getvalue()
    origin.routes["/simple/greet/"] = lambda host: host.reply(page, headers={"Content-Type": "text/html"})
