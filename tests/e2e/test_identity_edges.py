import contextlib
import json
import socket
import ssl
import threading

import pytest
from harness import BUILD, ROLES
from roles import EDGES, Roles, manifest_of

STRANGERS = {"no certificate", "another CA", "another session", "another manifest", "expired", "TLS 1.2", "plain text"}
NEED_THE_CA_KEY = {"another session", "another manifest", "expired"}


def check_edges(machine, path, *flags):
    (machine.folder / "tmp").mkdir(exist_ok=True)
    argv = [BUILD / "sharness-check-edges", "--manifest", path, *flags]
    ended = machine.run(argv, env={"TMPDIR": str(machine.folder / "tmp")})
    assert not list((machine.folder / "tmp").iterdir())
    return ended


def check_deployment(roles, *flags):
    peers = [f"--peer={role}={address}" for role, address in roles.addresses.items()]
    return check_edges(roles.machine, roles.path, "--identity", roles.identity, *peers, *flags)


def seen(ended, check, saw):
    rows = json.loads(ended.stdout)["checks"]
    return {(row["caller"], row["callee"]) for row in rows if (row["check"], row["saw"]) == (check, saw)}


def differences(ended):
    assert ended.returncode == 1 and not json.loads(ended.stdout)["ok"], ended.stderr
    rows = json.loads(ended.stdout)["checks"]
    return {(row["check"], row["caller"], row["callee"], row["saw"]) for row in rows if row["ok"] is False}


@pytest.mark.parametrize("dropped", [None, ("app", "net")])
def test_of_every_ordered_pair_the_real_roles_accept_the_listed_edges_alone(machine, dropped):
    manifest = machine.manifest()
    listed = set(EDGES) - {dropped}
    manifest["edges"] = sorted(listed)
    ended = check_edges(machine, machine.save(manifest)[0], "--json")
    assert ended.returncode == 0, ended.stdout + ended.stderr
    pairs = {(caller, callee) for caller in ["launcher", "app", *ROLES] for callee in ROLES}
    accepted = listed | {("launcher", role) for role in ROLES}
    assert seen(ended, "edge", "accepted") == accepted and seen(ended, "edge", "refused") == pairs - accepted
    for stranger in STRANGERS:
        assert seen(ended, stranger, "refused") == {(None, role) for role in ROLES}
    assert seen(ended, "true server", "accepted") == seen(ended, "posing server", "refused") == listed


def test_the_matrix_is_printed(machine):
    ended = check_edges(machine, machine.save(manifest_of(kms={}, net={}))[0])
    rows = [line.split() for line in ended.stdout.splitlines()]
    assert ended.returncode == 0 and rows[0] == ["kms", "net"] and "agree with the manifest" in ended.stdout
    assert ["net", "calls", "accepted", "refused"] in rows and ["app", "calls", "refused", "accepted"] in rows


def test_a_role_that_cannot_start_fails_the_check(machine):
    manifest = manifest_of(kms={"code": "sha256:" + "0" * 64}, net={})
    ended = check_edges(machine, machine.save(manifest)[0])
    assert (ended.returncode, ended.stdout) == (1, "") and "kms did not start" in ended.stderr


@pytest.mark.parametrize("tcp", [False, True])
def test_a_running_deployment(machine, tcp):
    roles = Roles(machine, manifest_of(kms={}, net={}), tcp=tcp)
    roles.start("kms")
    assert "--peer net=ADDRESS is needed" in check_deployment(roles).stderr
    roles.address("net")
    assert differences(check_deployment(roles, "--json")) == {("own certificate", None, "net", "no answer")}
    roles.start("net")
    ended = check_deployment(roles, "--json")
    assert ended.returncode == 0
    assert {row["check"] for row in json.loads(ended.stdout)["checks"] if row["ok"] is None} == NEED_THE_CA_KEY
    roles.addresses = {"kms": roles.addresses["net"], "net": roles.addresses["kms"]}
    assert ("own certificate", None, "kms", "refused") in differences(check_deployment(roles, "--json"))


@contextlib.contextmanager
def stand_in(roles, callers, certificates=ssl.CERT_REQUIRED, oldest=ssl.TLSVersion.TLSv1_3, plain=False, status=200):
    """Stands where kms should, with its certificate, and answers `callers`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(roles.identity / "kms.pem", roles.identity / "kms.key")
    context.load_verify_locations(roles.identity / "ca.pem")
    context.verify_mode, context.minimum_version, context.num_tickets = certificates, oldest, 0
    reply = b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % status

    def answer(connection):
        if plain and connection.recv(1, socket.MSG_PEEK) == b"G":
            connection.recv(4096)
            return connection.sendall(reply)
        with context.wrap_socket(connection, server_side=True) as secured:
            shown = secured.getpeercert()
            if not shown or shown["subjectAltName"][0][1].rpartition("/")[2] in callers:
                secured.recv(4096)
                secured.sendall(reply)

    def serve(listener):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as connection, contextlib.suppress(OSError):
                    answer(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        roles.addresses["kms"] = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=serve, args=[listener])
        thread.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.mark.once
def test_it_fails_against_a_stand_in_that_differs_from_the_manifest(machine):
    roles = Roles(machine, manifest_of(kms={}, net={}))
    roles.start("net")
    right = {"launcher", "net"}
    with stand_in(roles, right):
        assert check_deployment(roles).returncode == 0
    for options, difference in [
        ({"callers": right | {"app"}}, ("edge", "app", "kms", "accepted")),
        ({"callers": right | {"app"}, "status": 403}, ("edge", "app", "kms", "accepted")),
        ({"callers": {"launcher"}}, ("edge", "net", "kms", "refused")),
        ({"certificates": ssl.CERT_OPTIONAL}, ("no certificate", None, "kms", "accepted")),
        ({"oldest": ssl.TLSVersion.TLSv1_2}, ("TLS 1.2", None, "kms", "accepted")),
        ({"plain": True}, ("plain text", None, "kms", "accepted")),
    ]:
        with stand_in(roles, **{"callers": right} | options):
            assert differences(check_deployment(roles, "--json")) == {difference}
    with stand_in(roles, right | {"app"}):
        assert "! kms, app calls: expected refused, saw accepted" in check_deployment(roles).stdout
