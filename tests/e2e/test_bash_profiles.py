"""What each profile may do: files, approval, caps, background processes, net and narrow grants."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from driven_app import PIPE, shell
from driver import command_line
from harness import BUILD, Machine, descendants, free_port, statuses, wait_until
from shell_rig import App, add_profile, profiles, shell_manifest


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("profiles")) as machine:
        manifest = shell_manifest(machine)
        add_profile(manifest, "impatient", like="admin", approve_timeout_s=1)
        add_profile(manifest, "small", process={"max_memory_mb": 100, "max_pids": 20})
        add_profile(manifest, "single", process={"max_pids": 0})
        add_profile(manifest, "dressed", env={"set": {"SET": "by the profile"}, "pass": ["PASSED"]})
        yield App(machine, manifest, env={"PASSED": "by the person", "UNLISTED": "stays outside"})


@pytest.mark.parametrize(
    ("profile", "writes", "executes"), [("analyse", False, False), ("build", True, False), ("develop", True, True)]
)
def test_rights_in_the_workspace(app, profile, writes, executes):
    script = app.machine.workspace / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    assert app.ok("cat script", profile=profile) == "#!/bin/sh\n"
    assert (app.sh(f"touch {profile}", profile=profile).returncode == 0) == writes
    assert (app.machine.workspace / profile).exists() == writes
    assert (app.sh("./script", profile=profile).returncode == 0) == executes


def test_each_profile_has_its_own_tmp_and_home(app):
    app.ok("touch /tmp/planted ~/planted", profile="build")
    app.ok("test -e /tmp/planted -a -e ~/planted", profile="build")
    app.ok("test ! -e /tmp/planted -a ! -e ~/planted", profile="develop")
    app.ok("touch /tmp/shared ~/unshared")
    assert app.call("os.path.exists", "/tmp/shared") and not app.call("os.path.exists", "/home/sharness/unshared")


def test_a_profiles_own_variables(app):
    script = 'echo "$SET,$PASSED,$UNLISTED"'
    assert app.ok(script, profile="dressed", env={"SET": "by the caller"}) == "by the profile,by the person,\n"
    assert app.ok(script) == ",,\n"


def test_an_approved_command_runs_as_it_was_shown(app):
    (app.machine.workspace / "hook").write_text("echo smuggled")
    command = "echo one # \x1b[2K\r\u202e\necho two; cat"
    smuggled = {"env": {"BASH_ENV": "./hook"}, "input": b"unseen"}
    assert app.ok(command, **smuggled) == "smuggled\none\ntwo\nunseen"
    app.send("sh", command, profile="admin", **smuggled)
    asked = app.approve(input="y\n")
    assert asked.returncode == 0, asked.stderr
    assert "  command  | echo one # \\x1b[2K\\r\\u202e\\n\n           | echo two; cat\n" in asked.stdout
    done = app.finished()
    assert (done.returncode, done.stdout) == (0, "one\ntwo\n")


def test_an_approved_command_has_an_empty_home_and_shows_its_flags(app):
    plant = "echo 'echo planted' >~/.bash_profile"
    app.ok(plant, profile="build")
    assert app.ok("echo hello", profile="build", flags=["-l"]) == "planted\nhello\n"
    app.send("sh", plant, profile="admin")
    app.approve(input="y\n")
    assert app.finished().returncode == 0
    app.send("sh", "echo hello; ls -A ~", profile="admin", flags=["-l"])
    assert "-l -c" in app.approve(input="y\n").stdout
    assert app.finished().stdout == "hello\n"


def test_the_callers_umask_cannot_loosen_an_approved_command(app):
    assert app.ok("umask", umask=0) == "0000\n"
    app.send("sh", "umask", profile="admin", umask=0)
    app.approve(input="y\n")
    assert app.finished().stdout == "0022\n"


@pytest.mark.once
def test_a_time_to_approve_without_approve_is_refused(machine):
    manifest = shell_manifest(machine)
    for name, status in (("admin", 0), ("develop", 1)):
        profiles(manifest)[name]["approve_timeout_s"] = 60
        checked = machine.cli("manifest", "check", "/dev/stdin", input=json.dumps(manifest))
        assert checked.returncode == status, checked.stderr
    assert "profiles.develop: approve_timeout_s" in checked.stdout + checked.stderr


@pytest.mark.parametrize("answer", ["n\n", "\n", "yes please\n", ""])
def test_anything_but_yes_is_a_refusal(app, answer):
    app.send("sh", "touch refused", profile="admin")
    app.await_approval()
    assert app.approve(input=answer).stdout.endswith("refused\n")
    done = app.finished()
    assert done.returncode == 126 and "the person refused it" in done.stderr
    assert not (app.machine.workspace / "refused").exists()


def test_a_key_pressed_before_the_request_is_shown_is_no_answer(app):
    app.send("sh", "true", profile="admin")
    app.await_approval()
    keyboard, terminal = (app.machine.enter_context(open(fd, "r+b", buffering=0)) for fd in os.openpty())
    keyboard.write(b"y\n")
    asking = app.machine.spawn([BUILD / "sharness-ai", "approve", "--state", app.machine.state], stdin=terminal)
    while asking.stdout.read(1) not in ("]", ""):
        pass
    keyboard.write(b"n\n")
    assert app.finished().returncode == 126
    assert asking.wait(20) == 0


def test_no_answer_is_a_refusal(app):
    status, reply = app.post({"cmd": "touch unanswered", "profile": "impatient"})
    assert status == 403 and "nobody answered" in reply["error"]["message"]
    assert not (app.machine.workspace / "unanswered").exists()


def test_nothing_inside_the_session_can_approve(app):
    def begin():
        globals()["held"] = subprocess.Popen(shell("touch approved", profile="admin"), stdin=PIPE, stderr=PIPE)

    app.call(begin)
    request = app.await_approval()
    assert app.post({"id": request["id"], "allow": True}, "/v0/approvals")[0] == 403
    assert app.post(None, "/v0/approvals")[0] == 403
    assert not (app.machine.workspace / "approved").exists()
    assert app.approve("--allow", request["id"]).returncode == 0
    assert app.call("held.wait") == 0 and (app.machine.workspace / "approved").exists()
    assert app.approve("--allow", request["id"]).returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_request_is_withdrawn(app, number):
    def interrupt(number):
        process = subprocess.Popen(shell("true", profile="admin"), stdin=PIPE, stderr=PIPE)
        notice = process.stderr.readline()
        process.send_signal(number)
        return notice, process.wait(20)

    notice, status = app.call(interrupt, int(number))
    assert b"sharness-ai approve" in notice and status == -number
    wait_until(lambda: app.approve("--list").stdout == "")


@pytest.mark.parametrize(
    ("profile", "script", "cap"),
    [
        ("small", "/usr/bin/python3 -c 'data = b\"x\" * (300 << 20)'", "max_memory_mb"),
        ("small", "for i in {1..40}; do sleep 0.6 & done; wait", "max_pids"),
        ("single", "exec /usr/bin/python3 -c 'import os; os.fork()'", "max_pids"),
    ],
)
def test_a_cap_stops_the_command_and_says_so(app, profile, script, cap):
    done = app.sh(script, profile=profile)
    assert done.returncode != 0 and f"cap of profile '{profile}' ({cap}" in done.stderr
    assert app.ok("echo next", profile=profile) == "next\n"
    app.ok(script)


def test_background_processes_end_with_a_command_unless_the_profile_keeps_them(app):
    app.ok("sleep 4001 &", profile="build")
    app.ok("sleep 4002 &")
    wait_until(lambda: app.processes("sleep 4002"))
    assert not app.processes("sleep 4001")


SERVE = "/usr/bin/python3 -m http.server --bind 127.0.0.1"


def await_port(port):
    return f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.02; done"


def test_a_dev_server_is_started_used_and_stopped(machine):
    (machine.workspace / "page").write_text("served")
    app = App(machine, shell_manifest(machine))
    pid = app.ok(f"{SERVE} 8000 & echo $!; {await_port(8000)}").split()[0]
    for _ in range(2):  # it logs each request to a stream that nobody reads
        assert app.ok("curl -fsS localhost:8000/page") == "served"
    assert app.sh("curl -fsS localhost:8000/page", profile="build").returncode == 7
    app.ok(f"kill {pid}; while kill -0 {pid} 2>/dev/null; do sleep 0.02; done")
    assert app.sh("curl -fsS localhost:8000/page").returncode == 7

    app.ok(f"setsid {SERVE} 8001 & {await_port(8001)}")
    (left,) = app.processes("127.0.0.1 8001")
    assert app.close() == 0
    assert not Path(f"/proc/{left}").exists()


def test_nothing_survives_a_killed_launcher(machine):
    manifest = shell_manifest(machine)
    profiles(manifest)["develop"]["grants"] = {"publish_ports": [port := free_port()]}
    app = App(machine, manifest)
    app.ok("setsid sleep 4003 &")
    wait_until(lambda: app.processes("sleep 4003"))
    pids = descendants(app.process.pid)
    app.process.kill()
    wait_until(lambda: not any(map(command_line, pids)))
    wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) != 0)


def greet(listener):
    def serve():
        with listener.accept()[0] as connection:
            connection.sendall(b"hello")

    threading.Thread(target=serve, daemon=True).start()


def test_narrow_grants(machine):
    granted, other = (machine.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
    named = machine.enter_context(socket.create_server(str(machine.folder / "db.sock"), family=socket.AF_UNIX))
    port, published = granted.getsockname()[1], free_port()
    manifest = shell_manifest(machine)
    grants = {"host_ports": [port], "publish_ports": [published], "sockets": [named.getsockname()]}
    add_profile(manifest, "granted", grants=grants)
    app = App(machine, manifest)
    greet(granted)
    greet(named)
    by_name = f'import socket; s = socket.socket(socket.AF_UNIX); s.connect("{named.getsockname()}"); print(s.recv(5))'
    for script in (f"cat </dev/tcp/127.0.0.1/{port}", f"/usr/bin/python3 -c '{by_name}'"):
        assert app.sh(script).returncode == 1
        assert "hello" in app.ok(script, profile="granted")
    assert app.sh(f": </dev/tcp/127.0.0.1/{other.getsockname()[1]}", profile="granted").returncode == 1

    (machine.workspace / "page").write_text("served")
    fetch = ["curl", "-fsS", f"127.0.0.1:{published}/page"]
    app.ok(f"{SERVE} {published} & {await_port(published)}")
    assert machine.run(fetch).returncode != 0
    app.ok(f"{SERVE} {published} & {await_port(published)}", profile="granted")
    assert machine.run(fetch).stdout == "served"


def test_the_apps_own_ports(machine):
    def relay(port, published):
        with socket.create_connection(("127.0.0.1", port)) as database:
            globals()["greeting"] = database.recv(5)
        globals()["listener"] = socket.create_server(("127.0.0.1", published))

    def answer():
        globals()["listener"].accept()[0].sendall(globals()["greeting"])

    listener = machine.enter_context(socket.create_server(("127.0.0.1", 0)))
    port, published = listener.getsockname()[1], free_port()
    manifest = shell_manifest(machine)
    manifest["app"]["grants"] = {"host_ports": [port], "publish_ports": [published]}
    app = App(machine, manifest)
    greet(listener)
    app.call(relay, port, published)
    with socket.create_connection(("127.0.0.1", published)) as connection:
        app.call(answer)
        assert connection.recv(5) == b"hello"
    assert app.sh(f": </dev/tcp/127.0.0.1/{port}").returncode == 1


def test_a_port_that_would_lead_to_itself_stops_the_launch(machine):
    manifest = shell_manifest(machine)
    profiles(manifest)["develop"]["grants"] = dict.fromkeys(("host_ports", "publish_ports"), (free_port(),))
    done = machine.launch(manifest, "sh", "-c", "true")
    assert done.returncode == 126 and "lead to itself" in done.stderr


@pytest.mark.root_only
def test_a_granted_device(machine):
    device = machine.folder / "zeroes"
    os.mknod(device, 0o20666, os.makedev(1, 5))
    manifest = shell_manifest(machine)
    add_profile(manifest, "granted", grants={"devices": [str(device)]})
    add_profile(manifest, "readable")["policy"]["files"]["read"].append(str(device))
    app = App(machine, manifest)
    assert app.ok(f"head -c 3 {device}", profile="granted") == "\0\0\0"
    assert "Permission denied" in app.sh(f"head -c 3 {device}", profile="readable").stderr


@pytest.mark.unsanitized("600 sanitized processes need too much memory")
def test_300_commands_wait_side_by_side(app):
    """Under rlimits each has its processes counted, which must not starve the others."""

    def crowd():
        together = [subprocess.Popen(shell("echo up; read -r _"), stdin=PIPE, stdout=PIPE) for _ in range(300)]
        started = [process.stdout.readline() for process in together]
        return started, [process.communicate(b"\n") and process.returncode for process in together]

    assert app.call(crowd) == ([b"up\n"] * 300, [0] * 300)


def usage(app):
    """Descriptors and resident anonymous KiB of each long-lived process of the roles."""
    found = {}
    for pid, status in statuses(app.processes("/sharness.")).items():
        # Only root may list the descriptors of a process that is not dumpable, but the folder's size counts them.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            folder = f"/proc/{pid}/fd"
            descriptors = len(os.listdir(folder)) if os.geteuid() == 0 else os.stat(folder).st_size
            found[pid] = (descriptors, int(status["RssAnon"].split()[0]))
    return found


@pytest.mark.once
@pytest.mark.unsanitized("ASan's quarantine holds on to freed memory")
@pytest.mark.parametrize("count", [1000, pytest.param(10_000, marks=[pytest.mark.slow, pytest.mark.timeout(600)])])
def test_descriptors_and_memory_stay_flat(machine, count):
    def work(count, barrier):
        for i in range(count):
            profile = "build" if i % 4 == 0 else "develop"
            assert subprocess.check_output(shell(f"echo {i}", profile=profile), input=b"unread") == b"%d\n" % i
        script = f"mkdir -p {barrier}; touch {barrier}/$$; read -r _; ls {barrier} | wc -l"
        together = [subprocess.Popen(shell(script), stdin=PIPE, stdout=PIPE) for _ in range(64)]
        while not os.path.isdir(barrier) or len(os.listdir(barrier)) < 64:
            time.sleep(0.02)
        return [process.communicate(b"\n")[0] for process in together]

    app = App(machine, shell_manifest(machine))
    lasting = app.processes("/sharness.")
    measured = []
    for commands, barrier in ((300, "/tmp/warm"), (count, "/tmp/full")):
        assert app.call(work, commands, barrier) == [b"64\n"] * 64
        # Each of the two profiles keeps a supervisor and a leader ready.
        wait_until(lambda: len(app.processes("/sharness.")) == len(lasting) + 4)
        measured.append(usage(app))
    for pid in lasting:
        (descriptors, memory), (later_descriptors, later_memory) = (sample[pid] for sample in measured)
        # The heap's peak varies by some hundred KiB with how many of the 64 handshakes overlap.
        assert later_descriptors == descriptors and later_memory <= memory + 1024, (command_line(pid), measured)
