"""Starts roles alone with a `pki init` identity, and calls them over mutual TLS as any role.

roles = Roles(machine, manifest_of(kms={"secrets": {"model-key": {"for": ["llm"]}}}, llm={...}))
roles.start("kms", secrets={"model-key": machine.model_key})
roles.start("llm")  # its peers are the callees that have an address by now
reply = roles.call("app", "llm", "POST", "/v1/messages", {...})  # .status, .headers, .body, .json()
roles.audit("llm")
"""

import hashlib
import http.client
import json
import os
import socket
import ssl
from dataclasses import dataclass

from harness import free_port, wait_until

EDGES = [
    ("app", "fs"),
    ("app", "net"),
    ("app", "bash"),
    ("app", "llm"),
    ("bash", "net"),
    ("net", "kms"),
    ("llm", "kms"),
]


def policy_of(name, network="none", **files):
    return {"pbp": 1, "id": name, "files": files, "network": network}


def manifest_of(**components):
    """A manifest with these components and every standard edge between them. A missing policy grants nothing."""
    present = {"app", *components}
    return {
        "pbp_manifest": 1,
        "id": "test",
        "edges": [list(edge) for edge in EDGES if present.issuperset(edge)],
        "app": {"policy": policy_of("app")},
        "components": {role: {"policy": policy_of(role)} | section for role, section in components.items()},
    }


def hash_of(document):
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def message(self):
        """A refusal's sentence."""
        return self.json()["error"]["message"]


class Roles:
    """One deployment, in machine.folder/name. Its processes end when the machine closes."""

    def __init__(self, machine, manifest, name="roles", tcp=False):
        self.machine, self.manifest, self.tcp = machine, manifest, tcp
        self.folder = machine.folder / name
        self.folder.mkdir()
        self.path, self.hash, self.identity = self.folder / "manifest.json", hash_of(manifest), self.folder / "identity"
        self.path.write_text(json.dumps(manifest, indent=1))
        self.addresses, self.processes = {}, {}
        made = machine.cli("pki", "init", "--manifest", self.path, "--dir", self.identity)
        assert made.returncode == 0, made.stderr

    def address(self, role):
        """Where the role listens or will listen, as unix:PATH or tcp:HOST:PORT."""
        if role not in self.addresses:
            (self.folder / role).mkdir()
            self.addresses[role] = f"tcp:127.0.0.1:{free_port()}" if self.tcp else f"unix:{self.folder / role}/socket"
        return self.addresses[role]

    def command(self, role, *flags, secrets=None):
        """The argv of a role, or of the bridge for "app". `secrets` maps names to text or bytes."""
        argv = [self.machine.programs / ("sharness.bridge" if role == "app" else f"sharness.{role}")]
        argv += ["--manifest", self.path, "--expect-hash", self.hash, "--identity", self.identity]
        argv += [] if role == "app" else ["--listen", self.address(role)]
        argv += ["--workspace", self.machine.workspace] if role in ("fs", "bash") else []
        for caller, callee in self.manifest["edges"]:
            if caller == role and callee in self.addresses:
                argv += ["--peer", f"{callee}={self.addresses[callee]}"]
        for name, value in (secrets or {}).items():
            (self.folder / f"{name}.secret").write_bytes(value.encode() if isinstance(value, str) else value)
            argv += ["--secret", f"{name}=file:{self.folder / name}.secret"]
        return [*argv, *flags]

    def start(self, role, *flags, secrets=None, wrapper=(), **options):
        """Starts a role, behind the command `wrapper` if there is one, and waits until it is ready."""
        with open(self.folder / f"{role}.out", "w") as out, open(self.folder / f"{role}.err", "w") as err:
            argv = [*wrapper, *self.command(role, *flags, secrets=secrets)]
            process = self.processes[role] = self.machine.spawn(argv, stdout=out, stderr=err, **options)
        wait_until(lambda: process.poll() is not None or self.audit(role, "ready"))
        assert process.poll() is None, f"{role} exited with {process.returncode}: {self.errors(role)}"
        return process

    def stop(self, role):
        """Sends SIGTERM and returns the exit status."""
        process = self.processes.pop(role)
        process.terminate()
        return process.wait(40)

    def audit(self, role, event=None):
        """The audit lines that the role has written since its last start."""
        lines = map(json.loads, (self.folder / f"{role}.out").read_text().split("\n")[:-1])
        return [line for line in lines if event in (None, line["event"])]

    def errors(self, role):
        return (self.folder / f"{role}.err").read_text()

    def connect(self, caller, callee, label=None, timeout=60):
        """A TLS socket with the caller's certificate. `label` is the server name, with which bash names a profile."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(self.identity / "ca.pem")
        context.load_cert_chain(self.identity / f"{caller}.pem", self.identity / f"{caller}.key")
        kind, _, place = self.address(callee).partition(":")
        with socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET) as plain:
            plain.settimeout(timeout)
            if kind == "unix":  # through a descriptor, since the path may be longer than sun_path
                folder, _, name = place.rpartition("/")
                opened = os.open(folder, os.O_PATH)
                try:
                    plain.connect(f"/proc/self/fd/{opened}/{name}")
                finally:
                    os.close(opened)
            else:
                host, _, port = place.rpartition(":")
                plain.connect((host, int(port)))
            return context.wrap_socket(plain, server_hostname=label)

    def connection(self, caller, callee, **options):
        """An http.client connection, for streamed replies or several requests."""
        connection = http.client.HTTPConnection(callee)
        connection.sock, connection.auto_open = self.connect(caller, callee, **options), False
        self.machine.callback(connection.close)
        return connection

    def call(self, caller, callee, method, path, body=None, headers=None, **options):
        """One request on a new connection. A dict or list is sent as JSON. A refused handshake raises OSError."""
        if isinstance(body, dict | list):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | (headers or {})
        connection = self.connection(caller, callee, **options)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()
