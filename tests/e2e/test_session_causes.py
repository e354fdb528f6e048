"""What a session cannot do is named, and what the manifest passes arrives."""

import json
import os
import platform
import resource
import signal
import socket
import struct

import pytest
from driver import Driver
from files_rig import manifest_with
from harness import free_port, wait_until
from llm_rig import Gateway, question
from shell_rig import App, profiles, shell_manifest


@pytest.mark.parametrize("edge", [True, False])
def test_why_agrees_with_the_write_where_fuse_has_no_edge(machine, edge):
    manifest = manifest_with(machine)
    if not edge:
        manifest["edges"].remove(["app", "fs"])
    asked = machine.cli("why", "--manifest", machine.save(manifest)[0], "--write", "--caller", "app", "--path=note")
    app = Driver(machine, manifest)
    assert (asked.returncode, app.do("put('note', 'x')")) == ((0, None) if edge else (1, "EROFS")), asked.stderr
    app.finish()


@pytest.mark.parametrize("passed", [True, False])
def test_the_loaders_variables_pass_to_commands_and_not_to_the_role(machine, passed):
    manifest = shell_manifest(machine)
    profiles(manifest)["develop"]["env"] = {"pass": ["LD_LIBRARY_PATH"] if passed else []}
    app = App(machine, manifest, env={"LD_LIBRARY_PATH": "/opt/marker"})
    assert app.ok("echo $LD_LIBRARY_PATH") == ("/opt/marker\n" if passed else "\n")
    assert "/opt/marker" not in app.sh("cat /proc/1/environ /proc/$PPID/environ").stdout


def connect_many(address, request):
    """The reply on the 1,024th connection, and on the next."""
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    held, replies = [], []
    for _ in range(1025):
        held.append(socket.create_connection(address, 30))
        held[-1].sendall(request)
        try:
            replies.append(held[-1].recv(4096))
        except ConnectionResetError:
            replies.append(b"")
    return replies[-2:]


@pytest.mark.once
def test_connection_1025_to_a_role_is_told_why(machine):
    app = Driver(machine, manifest_with(machine))
    port = int(app.do("os.environ['SHARNESS_AI_FS_URL']").rpartition(":")[2])
    last, beyond = app.call(connect_many, ("127.0.0.1", port), b"GET /v0/hello HTTP/1.1\r\nHost: fs\r\n\r\n")
    assert last.startswith(b"HTTP/1.1 200") and beyond.startswith(b"HTTP/1.1 429")
    assert json.loads(beyond.partition(b"\r\n\r\n")[2])["rule"] == "limit.connections" and b"1,024" in beyond
    app.finish()
    assert [line["to"] for line in machine.audit() if line.get("rule") == "limit.connections"] == ["fs"]


@pytest.mark.once
def test_shell_client_1025_is_told_why(machine):
    def hold(count):
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        for _ in range(count):
            globals().setdefault("held", []).append(client := socket.socket(socket.AF_UNIX))
            client.connect("\0sharness-shell")

    app = App(machine, shell_manifest(machine))
    assert app.ok("echo ran") == "ran\n"
    app.call(hold, 1100)
    refused = app.sh("echo ran")
    assert (refused.returncode, refused.stdout) == (126, "") and "at most 1,024 connections" in refused.stderr


@pytest.mark.once
def test_connection_1025_to_a_granted_port_is_named(machine):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    address = ("127.0.0.1", free_port())
    server = machine.enter_context(socket.create_server(address, backlog=2048))
    manifest = manifest_with(machine)
    manifest["app"]["grants"] = {"host_ports": [address[1]]}
    app = Driver(machine, manifest)
    app.send(connect_many, address, b"hello")
    server.settimeout(30)
    for _ in range(1024):
        machine.enter_context(server.accept()[0]).sendall(b"welcome")
    assert app.receive() == [b"welcome", b""]
    wait_until(lambda: "granted port was closed: SHarness carries at most 1,024" in app.errors())
    app.finish()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the 32-bit program is for x86")
def test_a_32_bit_program_is_named_as_the_cause(machine):
    exit_with_7 = b"\xb8\1\0\0\0\xbb\7\0\0\0\xcd\x80"
    header = (
        b"\x7fELF\1\1\1" + bytes(9) + struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, 0x8048054, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    )
    program = machine.workspace / "old"
    program.write_bytes(header + struct.pack("<8I", 1, 0, 0x8048000, 0x8048000, 96, 96, 5, 4096) + exit_with_7)
    program.chmod(0o755)
    try:
        assert machine.run([program]).returncode == 7
    except OSError as error:
        pytest.skip(f"this kernel runs no 32-bit program: {os.strerror(error.errno)}")
    app = App(machine, shell_manifest(machine))
    for script in ("./old", "./old; echo next"):
        assert "as every 32-bit one is" in app.sh(script).stderr
    assert "32-bit" not in app.sh("kill -SEGV $$").stderr
    ended = machine.launch(shell_manifest(machine), program)
    assert ended.returncode == 128 + signal.SIGSYS and "as every 32-bit one is" in ended.stderr


@pytest.mark.once
def test_a_declared_body_counts_before_any_of_it_arrives(machine):
    gateway = Gateway(machine)
    head = b"POST /v1/messages HTTP/1.1\r\nHost: llm\r\nContent-Length: %d\r\n\r\n" % (64 << 20)
    held = [machine.enter_context(gateway.roles.connect("app", "llm")) for _ in range(8)]
    for connection in held[1:]:
        connection.sendall(head)
    assert gateway.post(question()).status == 200
    held[0].sendall(head)
    wait_until(lambda: gateway.post(question()).json().get("rule") == "limit.memory")
    held[0].close()
    wait_until(lambda: gateway.post(question()).status == 200)
