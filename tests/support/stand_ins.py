"""Roles played by tests/stand-in-role, for testing what every role shares."""

import http.client
import socket
from pathlib import Path
from typing import Any

from harness import BUILD, Machine, descendants, free_port
from roles import Roles, manifest_of


class StandIns(Roles):
    """By default llm and kms, so that there is a caller (app), a middle role and a callee. Each has a health port."""

    def __init__(self, machine: Machine, manifest: dict | None = None, **options: Any) -> None:
        super().__init__(machine, manifest or manifest_of(llm={}, kms={}), **options)
        self.health_ports: dict[str, int] = {}

    def command(self, role: str, *flags: str, secrets: dict | None = None) -> list:
        health = f"tcp:127.0.0.1:{self.health_ports.setdefault(role, free_port())}"
        argv = super().command(role, "--health", health, *flags, secrets=secrets)
        return argv if role == "app" else ["env", f"STAND_IN_ROLE={role}", BUILD / "tests/stand-in-role", *argv[1:]]

    def probe(self, role: str, path: str, method: str = "GET") -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.health_ports[role], timeout=30)
        try:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def metric(self, role: str, name: str, labels: str = "") -> int:
        lines = self.probe(role, "/metrics")[1].splitlines()
        series = dict(line.split() for line in lines if not line.startswith("#"))
        return int(series.get(f'sharness_{name}{{role="{role}"{labels}}}', 0))

    def confined_pid(self, role: str) -> int:
        (pid,) = descendants(self.processes[role].pid)
        return pid

    def status(self, role: str) -> dict[str, str]:
        """/proc/PID/status of the confined process."""
        lines = Path(f"/proc/{self.confined_pid(role)}/status").read_text().splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def read_to_end(connection: socket.socket) -> bytes:
    with connection, connection.makefile("rb") as replies:
        return replies.read()
