"""Renewing the certificates of running roles."""

import itertools
import os
import re
import shutil
import signal
import ssl
import time

import pytest
from harness import free_port, wait_until
from roles import Roles, manifest_of
from stand_ins import StandIns
from traffic import Traffic

pytestmark = pytest.mark.once
CHAIN = ("app", "llm", "kms")


def renew(roles, *flags):
    renewed = roles.machine.cli("pki", "init", "--manifest", roles.path, "--dir", roles.identity, *flags)
    assert renewed.returncode == 0, renewed.stderr
    return renewed.stderr


def reload(roles, role):
    count = len(roles.audit(role, "reload"))
    roles.processes[role].send_signal(signal.SIGHUP)
    return wait_until(lambda: roles.audit(role, "reload")[count:])[0]


def under_load(machine):
    """Each call crosses from the bridge to llm, and from there to kms."""
    roles, port = StandIns(machine, tcp=True), free_port()
    roles.start("kms")
    roles.start("llm")
    roles.start("app", "--listen", f"llm=tcp:127.0.0.1:{port}")
    return roles, machine.enter_context(Traffic(port, "/call", '{"role": "kms"}'))


def accepts(roles, identity):
    """Whether llm serves a plain TLS client that has the app's files from that folder."""
    usual, roles.identity = roles.identity, identity
    try:
        return roles.call("app", "llm", "GET", "/v0/hello").status == 200
    except OSError:
        return False
    finally:
        roles.identity = usual


def stolen(roles):
    """The app's present key, in the hands of someone who trusts whichever CA is the newest."""
    copy = shutil.copytree(roles.identity, roles.folder / "stolen")
    (copy / "ca.pem").unlink()
    (copy / "ca.pem").symlink_to(roles.identity / "ca.pem")
    return copy


@pytest.mark.parametrize(
    "orders", [[CHAIN, CHAIN[::-1]], pytest.param(list(itertools.permutations(CHAIN)), marks=pytest.mark.slow)]
)
def test_no_call_fails_in_whichever_order_the_roles_reload(machine, orders):
    roles, traffic = under_load(machine)
    for order in orders:
        renew(roles)
        for role in order:
            assert reload(roles, role)["verdict"] == "allow" and traffic.flows(), (order, role, traffic.failures)
    renew(roles, "--overlap", "0")
    reload(roles, "kms")
    assert not traffic.flows(), "the control: without an overlap, the roles that have not reloaded are refused"


def test_a_role_may_miss_one_renewal_and_take_the_next(machine):
    roles, traffic = under_load(machine)
    renew(roles)
    reload(roles, "llm")
    renew(roles)
    reload(roles, "kms")
    assert traffic.flows(), traffic.failures


def test_the_former_ca_stops_being_trusted_without_a_further_step(machine):
    roles, traffic = under_load(machine)
    former = stolen(roles)
    assert "in any order" in renew(roles, "--overlap", "3")
    for role in CHAIN:
        reload(roles, role)
    assert accepts(roles, former) and accepts(roles, roles.identity)
    wait_until(lambda: time.sleep(0.2) or not accepts(roles, former))
    assert "expired" in wait_until(lambda: roles.audit("llm", "handshake"))[-1]["message"]
    assert traffic.flows(), traffic.failures
    shown = roles.connection("app", "llm").sock.getpeercert(binary_form=True)
    assert shown == ssl.PEM_cert_to_DER_cert((roles.identity / "llm.pem").read_text())


def test_no_overlap_revokes_every_former_key(machine):
    roles = StandIns(machine)
    former = stolen(roles)
    renew(roles)
    roles.start("llm")
    assert accepts(roles, former)
    assert "do not accept each other" in renew(roles, "--overlap", "0")
    reload(roles, "llm")
    assert not accepts(roles, former) and accepts(roles, roles.identity)


def test_the_operators_tools_work_during_an_overlap_and_no_ca_key_is_kept(machine):
    roles = Roles(machine, manifest_of(kms={}, llm={}))
    for role in ("kms", "llm"):
        roles.start(role)
    renew(roles)
    reload(roles, "llm")
    flags = ["--manifest", roles.path, "--identity", roles.identity]
    flags += [f"--peer={role}={address}" for role, address in roles.addresses.items()]
    for program in (["sharness-ai", "status"], ["sharness-check-edges"]):
        ran = machine.run([machine.programs / program[0], *program[1:], *flags])
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def public(command, text):
        return machine.run(["openssl", *command], input=text, check=True).stdout

    texts = [path.read_text() for path in roles.identity.rglob("*.key")]
    keys = {key for text in texts for key in re.findall("-----BEGIN PRIV.*?END PRIVATE KEY-----", text, re.S)}
    held = {public(["pkey", "-pubout"], key) for key in keys}
    for name, is_held in [("llm.pem", True), ("ca.pem", False)]:
        for path in roles.identity.rglob(name):
            assert (public(["x509", "-noout", "-pubkey"], path.read_text()) in held) == is_held


@pytest.mark.slow
def test_overlaps_have_a_version_and_a_limit(machine):
    roles = StandIns(machine)
    for _ in range(16):
        renew(roles)
    roles.start("llm")
    init = ["pki", "init", "--manifest", roles.path, "--dir", roles.identity]
    assert "16 renewals overlap already" in machine.cli(*init).stderr
    assert {machine.cli(*init, "--overlap", bad).returncode for bad in ("-1", "1h", "2592001")} == {2}
    key = roles.identity / "llm.key"
    key.write_text(key.read_text().replace("sharness overlap 1 ", "sharness overlap 2 "))
    assert "another version" in reload(roles, "llm")["message"]
    renew(roles, "--overlap", "0")


def age(path, days):
    """Makes a 30-day certificate that old. A role does not check the signature on its own."""
    der = ssl.PEM_cert_to_DER_cert(path.read_text())
    for old, day in zip(re.findall(rb"\d{12}Z", der), (-days, 30 - days), strict=True):
        der = der.replace(old, time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + day * 86400)).encode())
    path.write_text(ssl.DER_cert_to_PEM_cert(der))


def test_a_role_warns_before_its_certificate_expires(machine):
    roles = StandIns(machine)
    age(roles.identity / "kms.pem", 19)
    age(roles.identity / "llm.pem", 28.99)
    for role in ("kms", "llm"):
        roles.start(role)
        assert roles.probe(role, "/readyz")[0] == 200
    assert [line["hours_left"] for line in roles.audit("llm", "expiry")] == [24]
    assert "24 hours left" in roles.errors("llm")
    assert not roles.audit("kms", "expiry") and "hours left" not in roles.errors("kms")


def test_deploy_renews_certificates_that_expire_soon(machine):
    path, _ = machine.save(manifest_of(kms={}, llm={}))
    out = machine.folder / "out"
    certificate = out / "private/identity/llm.pem"

    def deploy_renews():
        before = certificate.read_text() if certificate.exists() else None
        ran = machine.cli("deploy", "--manifest", path, "--to", "compose", "--out", out)
        assert ran.returncode == 0, ran.stderr
        return certificate.read_text() != before

    assert deploy_renews()
    age(certificate, 19)
    assert not deploy_renews()
    age(certificate, 29)
    assert deploy_renews() and "sharness overlap 1" in (out / "private/llm/llm.key").read_text()


def test_pki_init_refuses_a_folder_that_everyone_can_write(machine):
    path, _ = machine.save(manifest_of(kms={}))
    folder = machine.folder / "shared"
    folder.mkdir()

    def init(where):
        return machine.cli("pki", "init", "--manifest", path, "--dir", where)

    folder.chmod(0o777)
    refused = init(folder)
    assert refused.returncode == 1 and "writable by everyone" in refused.stderr and not os.listdir(folder)
    warned = init(folder / "own")
    assert warned.returncode == 0 and f"another user can write to {folder}" in warned.stderr
    folder.chmod(0o755)
    assert "another user" not in init(folder / "own").stderr


@pytest.mark.root_only
@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_pki_init_refuses_a_place_in_another_users_open_folder(machine, mode):
    path, _ = machine.save(manifest_of(kms={}))
    folder = machine.folder / "theirs"
    folder.mkdir()
    folder.chmod(mode)
    init = ["pki", "init", "--manifest", path, "--dir"]
    assert machine.cli(*init, folder / "control").returncode == 0
    os.chown(folder, 4321, 4321)
    for where in (folder, folder / "new/identity"):
        refused = machine.cli(*init, where)
        assert refused.returncode == 1 and f"{folder} belongs to another user" in refused.stderr
    assert os.listdir(folder) == ["control"]
