"""A scripted web host on loopback, with a CA of its own.

with Origin(folder) as origin:
    origin.routes["/hello"] = b"hi"                  # or a function of the Exchange
    origin.allow(manifest, methods=["GET"])          # adds a pinned host row and `ca_file`
    ... fetch origin.url("/hello") ...
    assert origin.requests[0].headers["Host"] == origin.authority
"""

import contextlib
import http.server
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

NAMES = ("origin.test", "api.test", "other.test", "*.wild.test", "localhost", "registry.npmjs.org")


def _issue(stem: Path, subject: str, *options: str | Path) -> None:
    command = "openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    files = ["-keyout", stem.with_suffix(".key"), "-out", stem.with_suffix(".pem")]
    subprocess.run([*command, *files, "-subj", f"/CN={subject}", *options], check=True, capture_output=True)


def make_certificates(folder: Path, names: Iterable[str] = NAMES) -> None:
    """Writes ca.pem, and host.pem with host.key, unless the folder has them."""
    if (folder / "host.pem").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    authority = ["-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=critical,keyCertSign"]
    _issue(folder / "ca", "scripted test CA", *authority)
    alternatives = "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)
    signer = ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"]
    _issue(folder / "host", "scripted host", *signer, "-addext", alternatives)


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    tls_name: str | None
    body: bytes = b""


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request, as a route's function gets it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Origin"

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._route
        raise AttributeError(name)

    def log_message(self, *_: object) -> None:
        pass

    def _route(self) -> None:
        self.target = self.requestline.split()[1]  # `path` has its leading slashes merged
        self.seen = Seen(self.command, self.target, self.headers, getattr(self.connection, "tls_name", None))
        self.server.requests.append(self.seen)
        route = self.server.routes.get(self.target.split("?")[0], self.server.default)
        if callable(route):
            route(self)
        else:
            self.body()
            self.reply(route)

    def pieces(self) -> Iterator[bytes]:
        """The request's body as it arrives."""
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
            return
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
            yield piece

    def body(self) -> bytes:
        self.seen.body = b"".join(self.pieces())
        return self.seen.body

    def begin(self, status: int, headers: dict[str, Any]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, body: bytes | str = b"", status: int = 200, headers: dict[str, Any] | None = None) -> None:
        data = body.encode() if isinstance(body, str) else body
        self.begin(status, {"Content-Length": len(data)} | (headers or {}))
        if self.command != "HEAD":
            self.wfile.write(data)

    def stream(self, pieces: Iterable[bytes], headers: dict[str, Any] | None = None) -> None:
        self.begin(200, {"Transfer-Encoding": "chunked"} | (headers or {}))
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


Route = bytes | str | Callable[[Exchange], None]


class Origin(http.server.ThreadingHTTPServer):
    """Answers a path from `routes`, and any other with `default`. Origins that share a folder share a CA."""

    request_queue_size = 256

    def __init__(self, folder: Path, host: str = "origin.test", tls: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.host, self.port, self.scheme = host, self.server_address[1], "https" if tls else "http"
        self.authority = f"{host}:{self.port}"
        self.routes: dict[str, Route] = {}
        self.default: Route = b"hello from the origin\n"
        self.requests: list[Seen] = []
        self.connections = 0
        files = Path(folder) / "origin"
        make_certificates(files)
        self.ca_file = files / "ca.pem"
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(files / "host.pem", files / "host.key")
        self.context.sni_callback = lambda connection, name, _: setattr(connection, "tls_name", name)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def server_bind(self) -> None:
        """The inherited one looks the machine's name up."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        with contextlib.suppress(OSError, ValueError):
            if self.scheme == "https":
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)

    def url(self, path: str = "/") -> str:
        return f"{self.scheme}://{self.authority}{path}"

    def row(self, **keys: Any) -> dict[str, Any]:
        """A host row that reaches it. A key given as None is left out."""
        row = {"host": self.host, "port": self.port, "scheme": self.scheme, "address": "127.0.0.1"} | keys
        return {key: value for key, value in row.items() if value is not None}

    def allow(self, manifest: dict[str, Any], **keys: Any) -> None:
        net = manifest["components"]["net"]
        net["ca_file"] = str(self.ca_file)
        net.setdefault("hosts", []).append(self.row(**keys))
