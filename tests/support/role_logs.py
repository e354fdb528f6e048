"""Deployed roles' signed logs: an independent signer, `audit verify`, and a journald of the test's own."""

import hashlib
import json
import os
import socket
import ssl
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import Machine, wait_until

# What a log system could hide, strip or split. The last two make lines of over 150 KiB.
AWKWARD = [
    {"text": 'del \x7f, next line \x85, no character \ufffe, é, {"time":"2026-01-01T00:00:00.000Z","role":"kms"'},
    {"text": "2026-01-01T00:00:00Z and 2026-01-01T00:00:00.5+01:00 are times.sharness.llm: is no message"},
    {f"spaces{n}": " " * 8000 for n in range(8)},
    {f"levels{n}": "<3>" * 2600 for n in range(8)},
]
JOURNALD = """
mount --bind "$1" /run && mount -t tmpfs none /var/log && mkdir -p /run/systemd/journald.conf.d /run/log/journal
printf '[Journal]\\nStorage=volatile\\nReadKMsg=no\\nAudit=\\n' >/run/systemd/journald.conf.d/test.conf
echo 0123456789abcdef0123456789abcdef >/run/id && mount --bind /run/id /etc/machine-id
exec /lib/systemd/systemd-journald
"""


def certificate_id(path: Path) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(path.read_text())).hexdigest()[:16]


def sign(identity: Path, signer: str, line: str, **changes: object) -> str:
    """The line with those changes, signed by that role, as docs/audit.md describes it."""
    members = json.loads(line) | {"cert": certificate_id(identity / f"{signer}.pem")} | changes
    del members["sig"]
    return sign_text(identity, signer, json.dumps(members, separators=(",", ":"))[:-1])


def sign_text(identity: Path, signer: str, text: str) -> str:
    key = serialization.load_pem_private_key((identity / f"{signer}.key").read_bytes(), None)
    return f'{text},"sig":"{key.sign(text.encode(), ec.ECDSA(hashes.SHA256())).hex()}"}}'


def verify(machine: Machine, identity: Path, log: str | list[str]) -> dict:
    """The verdict on a text, or on lines."""
    text = log if isinstance(log, str) else "".join(f"{line}\n" for line in log)
    ran = machine.cli("audit", "verify", "--identity", identity, "-", "--json", input=text)
    assert ran.stdout, ran.stderr
    verdict = json.loads(ran.stdout)
    assert ran.returncode == (verdict["state"] != "finished")
    return verdict


class Journal:
    """The real journald, in namespaces of its own."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.folder = machine, machine.folder / "journal"
        self.folder.mkdir()
        apart = ["unshare", "--map-root-user", "--mount", "--net"]
        process = machine.spawn([*apart, "sh", "-ec", JOURNALD, "sh", self.folder])
        wait_until(lambda: process.poll() is not None or list(self.folder.glob("log/journal/*/*.journal")))
        assert process.poll() is None, process.stderr.read()

    def stream(self, name: str) -> socket.socket:
        """What systemd gives a service as its standard output and error, with a unit's default settings."""
        stream = self.machine.enter_context(socket.socket(socket.AF_UNIX))
        folder = os.open(self.folder / "systemd/journal", os.O_PATH)
        self.machine.callback(os.close, folder)
        stream.connect(f"/proc/self/fd/{folder}/stdout")
        stream.sendall(f"{name}\n\n6\n1\n0\n0\n0\n".encode())
        return stream

    def read(self, *flags: str) -> str:
        return self.machine.run(["journalctl", "--directory", self.folder / "log/journal", *flags]).stdout
