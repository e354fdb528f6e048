"""What makes a guest's new connection cheap. tests/unit/common/tls/resumption.c has the limits of a resumed session."""

import socket
import ssl

import pytest
from harness import Machine, free_port
from net_rig import Rig, read_reply
from origin import Origin
from roles import Roles, manifest_of


def context_of(roles: Roles, role: str, side: ssl._SSLMethod) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_verify_locations(roles.identity / "ca.pem")
    context.load_cert_chain(roles.identity / f"{role}.pem", roles.identity / f"{role}.key")
    return context


@pytest.mark.parametrize("callee", ["net", "llm"])
def test_the_bridge_resumes_a_session_with_net_alone(machine: Machine, callee: str) -> None:
    roles, port = Roles(machine, manifest_of(net={}, llm={}, kms={}), tcp=True), free_port()
    listener = machine.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(30)
    roles.addresses[callee] = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
    listens = {"net": free_port(), "llm": free_port(), callee: port}
    roles.start("app", *(f"--listen={role}=tcp:127.0.0.1:{number}" for role, number in listens.items()))
    context, resumed = context_of(roles, callee, ssl.PROTOCOL_TLS_SERVER), []
    for _ in range(2):
        guest = machine.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
        with context.wrap_socket(listener.accept()[0], server_side=True) as secured:
            secured.sendall(b"hello")
            assert guest.recv(5) == b"hello"
            resumed.append(secured.session_reused)
    assert resumed == [False, callee == "net"]


@pytest.mark.parametrize("callee", ["net", "kms"])
def test_net_alone_resumes_a_session(machine: Machine, callee: str) -> None:
    roles = Roles(machine, manifest_of(net={}, kms={}), tcp=True)
    roles.start(callee)
    host, port = roles.address(callee).split(":")[1:]
    context, session, resumed = context_of(roles, "launcher", ssl.PROTOCOL_TLS_CLIENT), None, []
    for _ in range(2):
        with context.wrap_socket(socket.create_connection((host, int(port)), timeout=30), session=session) as secured:
            secured.sendall(b"GET /v0/hello HTTP/1.1\r\n\r\n")
            assert read_reply(secured).status == 200
            resumed.append(secured.session_reused)
            session = secured.session
    assert resumed == [False, callee == "net"]


@pytest.mark.parametrize(
    ("offered", "chosen"), [("P-384:X25519", "X25519"), ("P-256:X25519", "prime256v1"), ("P-384", "secp384r1")]
)
def test_a_client_is_asked_for_a_faster_group_if_it_has_one(machine: Machine, offered: str, chosen: str) -> None:
    origin = machine.enter_context(Origin(machine.folder))
    rig = Rig(machine, origin, [])
    argv = ["openssl", "s_client", "-brief", "-proxy", f"127.0.0.1:{rig.port}", "-connect", "origin.test:443"]
    ended = machine.run([*argv, "-CAfile", rig.trust, "-verify_return_error", "-groups", offered])
    assert ended.returncode == 0, ended.stderr
    assert chosen in ended.stderr.partition("Temp Key:")[2]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2])
def test_a_clients_session_is_resumed_for_its_own_host_alone(machine: Machine, version: ssl.TLSVersion) -> None:
    origin = machine.enter_context(Origin(machine.folder))
    rig = Rig(machine, origin, [])
    context = ssl.create_default_context(cafile=rig.trust)
    context.check_hostname, context.maximum_version = False, version

    def visit(host: str, name: str, session: ssl.SSLSession | None) -> tuple[bool, str, ssl.SSLSession]:
        with context.wrap_socket(rig.plain_tunnel(f"{host}:443"), server_hostname=name, session=session) as secured:
            secured.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            seen = secured.session_reused, read_reply(secured).json()["rule"], secured.session
            secured.unwrap()
            return seen

    _, rule, session = visit("a.test", "a.test", None)
    resumes = version == ssl.TLSVersion.TLSv1_3
    assert visit("a.test", "a.test", session)[:2] == (resumes, rule) and rule != "net.names"
    assert visit("a.test", "b.test", session)[:2] == (resumes, "net.names")
    assert visit("b.test", "b.test", session)[:2] == (False, rule)
