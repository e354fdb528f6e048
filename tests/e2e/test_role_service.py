"""A role's life as a service: confinement, probes, notifications, drain, reload and restart."""

import hashlib
import http.client
import os
import re
import shutil
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest
from harness import BUILD, descendants, free_port, wait_until
from roles import Roles, manifest_of, policy_of
from stand_ins import StandIns, read_to_end


@pytest.mark.parametrize("flags", [(), ("--outer-sandbox",)])
def test_a_role_confines_itself_before_it_serves(machine, flags):
    granted, other = machine.folder / "granted", machine.folder / "other"
    for path in (granted, other):
        path.write_text("text")
    manifest = manifest_of(llm={"policy": policy_of("llm", read=[str(granted)])}, kms={})
    roles = StandIns(machine, manifest, tcp=True)
    roles.start("kms")
    roles.start("llm", *flags)
    stranger = machine.enter_context(socket.create_server(("127.0.0.1", 0)))

    def works(**action):
        return roles.call("app", "llm", "POST", "/try", action).json()["worked"]

    assert works(read=str(granted)) and not works(read=str(other))
    assert not works(read=str(roles.identity / "kms.key"))
    assert works(connect=roles.address("kms")) and not works(connect=f"tcp:127.0.0.1:{stranger.getsockname()[1]}")
    status = roles.status("llm")
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapPrm"], 16)) == ("1", "2", 0)
    assert "0" not in status["Uid"].split() or flags
    assert ("--outer-sandbox" in roles.errors("llm")) == bool(flags)


def test_a_grant_above_the_identity_folder_does_not_show_other_keys(machine):
    roles = StandIns(machine, manifest_of(llm={"policy": policy_of("llm", read=[str(machine.folder)])}, kms={}))
    roles.start("llm")
    for path, readable in [(roles.path, True), (roles.identity / "kms.key", False)]:
        assert roles.call("app", "llm", "POST", "/try", {"read": str(path)}).json()["worked"] == readable


@pytest.mark.once
def test_a_role_does_not_start_on_a_wrong_hash_pin_or_peer(machine):
    code = "sha256:" + hashlib.sha256((BUILD / "tests/stand-in-role").read_bytes()).hexdigest()
    other = "sha256:" + "0" * 64
    roles = StandIns(machine, manifest_of(llm={"code": code}, kms={"code": other}))
    for argv, status, cause in [
        ([other if word == roles.hash else word for word in roles.command("llm")], 125, roles.hash),
        (roles.command("kms"), 125, '"code" pins'),
        (roles.command("llm", "--peer", "fs=tcp:127.0.0.1:1"), 126, "--peer fs="),
        (roles.command("llm", "--peer", "kms=tcp:$(KMS_SERVICE_HOST):1"), 126, "has no value"),
    ]:
        refused = machine.run(argv, timeout=20)
        assert (refused.returncode, refused.stdout) == (status, "") and cause in refused.stderr
    roles.start("llm")


@pytest.mark.once
def test_the_health_port_shows_state_and_counts_and_nothing_else(machine):
    roles = StandIns(machine)
    roles.start("llm")
    roles.call("app", "llm", "POST", "/note", {"text": "private"})
    assert roles.probe("llm", "/livez") == roles.probe("llm", "/readyz") == (200, "ok\n")
    assert roles.metric("llm", "events_total", ',event="note",verdict="allow"') == 1
    assert 29 < (roles.metric("llm", "certificate_expiry_timestamp_seconds") - time.time()) / 86400 <= 30
    assert "private" not in roles.probe("llm", "/metrics")[1]
    for method, path in [("GET", "/v0/log"), ("GET", "/v0/policy"), ("POST", "/echo"), ("POST", "/livez")]:
        assert roles.probe("llm", path, method)[0] == 404


@pytest.mark.once
def test_a_role_whose_certificate_has_run_out_is_alive_and_not_ready(machine):
    roles = StandIns(machine)
    process = roles.start("llm")
    assert roles.probe("llm", "/readyz")[0] == 200
    # `pki init` issues for a day at least. A role does not check the signature on its own certificate.
    path = roles.identity / "llm.pem"
    der = ssl.PEM_cert_to_DER_cert(path.read_text())
    end = re.findall(rb"\d{12}Z", der)[1]
    soon = time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + 4)).encode()
    path.write_text(ssl.DER_cert_to_PEM_cert(der.replace(end, soon)))
    process.send_signal(signal.SIGHUP)
    wait_until(lambda: roles.probe("llm", "/readyz") == (503, "the certificate has expired\n"))
    assert roles.probe("llm", "/livez")[0] == 200 and roles.metric("llm", "ready") == 0


def test_sigterm_finishes_open_requests_and_takes_no_new_ones(machine):
    roles = StandIns(machine, tcp=True)
    process = roles.start("llm")
    idle, busy = roles.connect("app", "llm"), roles.connect("app", "llm")
    busy.sendall(b"POST /sink HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n")
    assert b"100 Continue" in busy.recv(100)
    process.terminate()
    assert read_to_end(idle) == b""
    assert roles.probe("llm", "/readyz") == (503, "draining\n") and roles.probe("llm", "/livez")[0] == 200
    with pytest.raises(ConnectionRefusedError):
        roles.connect("app", "llm")
    busy.sendall(b"abcd")
    assert read_to_end(busy).endswith(b'{"bytes":4}\n')
    assert process.wait(20) == 0


def test_a_request_that_never_ends_does_not_hold_up_the_stop(machine):
    roles = StandIns(machine)
    roles.start("llm", "--drain=0")
    stalled = roles.connection("app", "llm")
    stalled.request("POST", "/stall")
    roles.call("app", "llm", "GET", "/v0/hello")
    assert roles.stop("llm") == 0
    with pytest.raises(OSError):
        stalled.getresponse()


def test_systemd_hears_ready_alive_and_stopping(machine):
    manager = machine.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    name = f"sharness-test-{os.getpid()}"
    manager.bind(f"\0{name}")
    manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    manager.settimeout(20)
    roles = StandIns(machine)
    process = roles.start("llm", env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "100000"})
    text, ((_, _, sender),), _, _ = manager.recvmsg(100, 100)
    # From the main process, as NotifyAccess=main demands.
    assert text == b"READY=1" and int.from_bytes(sender[:4], "little") == process.pid
    assert [manager.recv(100), manager.recv(100)] == [b"WATCHDOG=1"] * 2
    process.terminate()
    while (text := manager.recv(100)) == b"WATCHDOG=1":
        pass
    assert text == b"STOPPING=1"


def renew(roles):
    renewed = roles.machine.cli("pki", "init", "--manifest", roles.path, "--dir", roles.identity, "--days", "60")
    assert renewed.returncode == 0, renewed.stderr


def reloaded(roles, count):
    return wait_until(lambda: roles.audit("llm", "reload")[count - 1 :])[0]


def test_sighup_takes_new_certificates_and_keeps_connections(machine):
    roles = StandIns(machine)
    process = roles.start("llm")
    earlier = roles.connection("app", "llm")
    renew(roles)
    with pytest.raises(ssl.SSLCertVerificationError):
        roles.connect("app", "llm")
    process.send_signal(signal.SIGHUP)
    assert reloaded(roles, 1)["verdict"] == "allow"
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200
    assert roles.metric("llm", "certificate_expiry_timestamp_seconds") > time.time() + 59 * 86400
    earlier.request("GET", "/v0/hello")
    assert earlier.getresponse().status == 200


@pytest.mark.once
def test_a_bad_reload_keeps_the_old_certificates(machine):
    roles = StandIns(machine)
    process = roles.start("llm")
    (roles.identity / "llm.pem").unlink()
    process.send_signal(signal.SIGHUP)
    assert "llm.pem" in reloaded(roles, 1)["message"]
    shutil.copy(roles.identity / "kms.pem", roles.identity / "llm.pem")
    process.send_signal(signal.SIGHUP)
    assert reloaded(roles, 2)["verdict"] == "refuse"
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200


def test_a_swapped_secret_volume_is_reloaded_without_a_signal(machine):
    roles = StandIns(machine)
    volume = machine.folder / "volume"

    def project(generation):
        """What the kubelet does."""
        shutil.copytree(roles.identity, volume / generation)
        (volume / "..data_tmp").symlink_to(generation)
        (volume / "..data_tmp").rename(volume / "..data")

    project("..1")
    for file in roles.identity.iterdir():
        (volume / file.name).symlink_to(f"..data/{file.name}")
    source, roles.identity = roles.identity, volume
    roles.start("llm")
    roles.identity = source
    renew(roles)
    project("..2")
    shutil.rmtree(volume / "..1")
    assert reloaded(roles, 1)["verdict"] == "allow"
    assert roles.call("app", "llm", "GET", "/v0/hello").status == 200


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("tcp", [False, True])
def test_callers_find_a_callee_again_after_it_is_killed(machine, tcp):
    roles = StandIns(machine, tcp=tcp)
    port = free_port()
    roles.start("kms")
    roles.start("llm", "--wait=0")
    roles.start("app", "--listen", f"llm=tcp:127.0.0.1:{port}", "--wait=0")

    def through_both():
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        machine.callback(connection.close)
        connection.request("POST", "/call", '{"role": "kms"}')
        return connection.getresponse().read().decode()

    for role in ("kms", "llm"):
        assert roles.hash in through_both()
        confined = roles.confined_pid(role)
        roles.processes[role].kill()
        wait_until(lambda pid=confined: has_ended(pid))
        assert f"cannot reach sharness.{role}" in through_both()
        roles.start(role)
    assert roles.hash in through_both()


@pytest.mark.once
def test_a_role_stops_when_its_audit_line_cannot_be_written(machine):
    roles = StandIns(machine)
    process = machine.spawn(roles.command("llm"))
    assert '"ready"' in process.stdout.readline()
    assert roles.call("app", "llm", "POST", "/note").status == 200
    process.stdout.close()
    with pytest.raises(OSError):
        roles.call("app", "llm", "POST", "/note")
    assert process.wait(20) == 1 and "audit line cannot be written" in process.stderr.read()


@pytest.mark.unsanitized("it caps memory")
@pytest.mark.parametrize("role", ["kms", "llm"])
def test_a_roles_own_caps_hold(machine, role):
    policy = policy_of(role) | {"process": {"max_memory_mb": 4000, "max_pids": 50}}
    roles = Roles(machine, manifest_of(**{"kms": {}, "llm": {}} | {role: {"policy": policy}}))
    (confined,) = descendants(roles.start(role).pid)
    if "rlimits" in roles.errors(role):
        assert re.search(rf"Max data size +{4000 << 20} ", Path(f"/proc/{confined}/limits").read_text())
    else:
        assert "/sharness-" in Path(f"/proc/{confined}/cgroup").read_text()
    assert roles.stop(role) == 0
