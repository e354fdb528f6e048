"""sharness.net with kms and the app's bridge, outside a session, so that a test can be the proxy's client."""

import base64
import contextlib
import http.client
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path
from typing import Any

from harness import Machine, fake_secret, free_port, wait_until
from origin import Origin
from roles import Reply, Roles, manifest_of, policy_of

DUMMY = "sharness-holds-the-real-one"


def github_token() -> str:
    return fake_secret("gh" + "p_", 36)


def read_reply(connection: socket.socket, method: str = "GET") -> Reply:
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return Reply(response.status, response.headers, response.read())


class Rig:
    """`secrets` are given to kms for net. `kms` adds to its section, and `options` go to Roles.start for net."""

    def __init__(
        self,
        machine: Machine,
        origin: Origin | None,
        rows: list[dict[str, Any]],
        secrets: dict[str, str] | None = None,
        kms: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.machine, self.port = machine, free_port()
        components = {
            "net": {"hosts": rows} | ({"ca_file": str(origin.ca_file)} if origin else {}),
            "bash": {
                "default_profile": "develop",
                "profiles": {name: {"policy": policy_of(name), "net": True} for name in ("develop", "admin")},
            },
        }
        if secrets or kms:
            components["kms"] = {"secrets": {name: {"for": ["net"]} for name in secrets or {}}} | (kms or {})
        manifest = manifest_of(**components)
        manifest["edges"].remove(["app", "bash"])
        self.roles = Roles(machine, manifest, name=f"roles-{self.port}")
        self.trust = self.roles.identity / "intercept.pem"
        if "kms" in components:
            self.roles.start("kms", secrets=secrets)
        self.roles.start("net", **options)
        self.roles.start("app", "--listen", f"net=tcp:127.0.0.1:{self.port}")
        machine.callback(self._stop)

    def _stop(self) -> None:
        """A clean exit shows that net did not crash, and lets a sanitizer look for leaks."""
        self.roles.processes["app"].kill()
        assert self.roles.stop("net") == 0, self.roles.errors("net")

    def curl_command(self, *arguments: str | Path) -> list[str | Path]:
        return ["curl", "-sS", "--proxy", f"http://127.0.0.1:{self.port}", "--cacert", self.trust, *arguments]

    def curl(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess:
        return self.machine.run(self.curl_command(*arguments), **options)

    def connect(self) -> socket.socket:
        return self.machine.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=30))

    def raw(self, request: bytes) -> Reply:
        connection = self.connect()
        connection.sendall(request)
        return read_reply(connection)

    def plain_tunnel(self, authority: str) -> socket.socket:
        connection = self.connect()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        return connection

    def tunnel(self, authority: str, tls_name: str | None = None, protocols: tuple[str, ...] = ()) -> ssl.SSLSocket:
        """With a `tls_name` of its own, the certificate's name is not checked."""
        context = ssl.create_default_context(cafile=self.trust)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.check_hostname = tls_name is None
        context.set_alpn_protocols(protocols)
        name = tls_name or authority.rpartition(":")[0].strip("[].")
        return self.machine.enter_context(context.wrap_socket(self.plain_tunnel(authority), server_hostname=name))

    def request(
        self,
        authority: str,
        target: str = "/",
        method: str = "GET",
        headers: dict[str, str] | None = None,
        tls_name: str | None = None,
    ) -> Reply:
        """One request inside a new tunnel, sent exactly as given."""
        lines = "".join(f"{name}: {value}\r\n" for name, value in ({"Host": authority} | (headers or {})).items())
        with self.tunnel(authority, tls_name) as connection:
            connection.sendall(f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode())
            return read_reply(connection, method)

    def fetch(self, url: str, caller: str = "app", label: str | None = None, **keys: Any) -> Reply:
        return self.roles.call(caller, "net", "POST", "/v0/fetch", {"url": url} | keys, label=label)

    def requests(self) -> list[dict[str, Any]]:
        return self.roles.audit("net", "request")

    def logged(self, rule: str) -> dict[str, Any]:
        """The latest refusal under a rule, once there is one."""
        return wait_until(lambda: [line for line in self.requests() if line.get("rule") == rule])[-1]


def refused(reply: Reply, rule: str, status: int = 403) -> bool:
    return reply.status == status and reply.json()["rule"] == rule


class CompanyProxy(socketserver.ThreadingTCPServer):
    """A forward proxy that wants a password, and to which every name means 127.0.0.1.

    `ports` maps a name to the port that is dialled in place of the one asked for.
    """

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.password = fake_secret("", 20)
        self.url = f"http://me:{self.password}@127.0.0.1:{self.server_address[1]}"
        self.targets: list[str] = []
        self.ports: dict[str, int] = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, client: Any, _: Any) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        if base64.b64encode(f"me:{self.password}".encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        method, target = head.decode().split()[:2]
        self.targets.append(target)
        port = self.ports.get(target.partition(":")[0]) or int(re.findall(r":(\d+)", target)[0])
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as host:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                host.sendall(head)
            while data := (source := select.select([client, host], [], [])[0][0]).recv(1 << 16):
                (host if source is client else client).sendall(data)


def through_proxy(machine: Machine, *origins: Origin) -> dict[str, str]:
    """Variables with which a session finds each origin at https://ITS-HOST/, and no row needs an address."""
    proxy = machine.enter_context(CompanyProxy())
    for origin in origins:
        proxy.ports[origin.host] = origin.port
        origin.authority = origin.host
    return {"https_proxy": proxy.url, "SSL_CERT_FILE": str(origins[0].ca_file)}
