"""What `launch` admits, how a session ends, and what it leaves behind."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROLES, descendants, statuses, wait_until

WAIT = ["/usr/bin/python3", "-uc", "print('up'); input()"]


def start_waiting(machine, manifest=None, **options):
    session = machine.start(manifest or machine.manifest(), *WAIT, **options)
    assert session.stdout.readline() == "up\n", session.stderr.read()
    return session


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)


def is_alive(pid):
    with contextlib.suppress(OSError):
        return not status_of(pid)["State"].startswith("Z")
    return False


def processes_of(session, name):
    return [pid for pid, status in statuses(descendants(session.pid)).items() if status["Name"] == name]


def touch(machine, path, digest, *flags):
    done = machine.cli("launch", "--manifest", path, "--expect-hash", digest, *flags, "--", "touch", "ran")
    ran = (machine.workspace / "ran").exists()
    (machine.workspace / "ran").unlink(missing_ok=True)
    return done, ran


def test_a_wrong_hash_or_one_changed_rule_runs_nothing(machine):
    manifest = machine.manifest()
    path, digest = machine.save(manifest)
    done, ran = touch(machine, path, digest)
    assert (done.returncode, ran) == (0, True), done.stderr

    done, ran = touch(machine, path, "sha256:" + "0" * 64)
    assert (done.returncode, ran) == (125, False) and digest in done.stderr

    manifest["components"]["net"]["hosts"].append({"host": "more.test"})
    path.write_text(json.dumps(manifest))
    done, ran = touch(machine, path, digest)
    assert (done.returncode, ran) == (125, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("", "empty"), ('{"pbp_manifest": 1,}', "line 1"), ('{"pbp_manifest": 2}', "$.")],
)
def test_a_missing_or_malformed_manifest_never_means_defaults(machine, content, cause):
    path = machine.folder / "broken.json"
    if content is not None:
        path.write_text(content)
    done, ran = touch(machine, path, "sha256:" + "0" * 64)
    assert (done.returncode, ran) == (125, False)
    assert str(path) in done.stderr and cause in done.stderr and done.stderr.count("\n") == 1


def test_a_manifest_needs_a_hash_a_signature_or_trust(machine):
    path, _ = machine.save(machine.manifest())
    done = machine.cli("launch", "--manifest", path, "--", "true")
    assert done.returncode == 125 and "manifest trust" in done.stderr


def test_the_home_and_the_root_are_no_workspace(machine):
    path, digest = machine.save(machine.manifest())
    for workspace in ("/", machine.home, machine.folder):
        done, _ = touch(machine, path, digest, "--workspace", workspace)
        assert done.returncode == 125 and "holds your home" in done.stderr
    (machine.folder / "link").symlink_to(machine.workspace)
    assert touch(machine, path, digest, "--workspace", machine.folder / "link")[1]


def test_exit_statuses_and_clean_streams(machine):
    manifest = machine.manifest()
    done = machine.launch(manifest, "python3", "-c", "import sys; print(input()); sys.exit(7)", input="echoed\n")
    assert (done.returncode, done.stdout) == (7, "echoed\n")
    assert machine.launch(manifest, "python3", "-c", "import os; os.kill(os.getpid(), 9)").returncode == 128 + 9
    assert machine.launch(manifest, "no-such-program").returncode == 127


def test_the_app_inherits_only_what_the_manifest_passes(machine):
    manifest = machine.manifest()
    manifest["app"]["env"] = {"set": {"CHOSEN": "a b"}, "pass": ["PASSED"]}
    done = machine.launch(manifest, "env", env={"PASSED": "yes", "PRIVATE": "no"})
    seen = dict(line.split("=", 1) for line in done.stdout.splitlines())
    assert (seen["CHOSEN"], seen["PASSED"]) == ("a b", "yes") and "PRIVATE" not in seen
    assert seen["SHARNESS_AI_MANIFEST_HASH"] == machine.save(manifest)[1]
    assert all(seen[f"SHARNESS_AI_{role}_URL"].startswith("http://127.0.0.1:") for role in ("FS", "NET", "BASH"))


def test_no_descriptor_of_the_caller_reaches_the_app(machine):
    with open(machine.folder / "private", "w") as private:
        show = ["python3", "-c", "import os; print(sorted(os.listdir('/proc/self/fd')))"]
        assert str(private.fileno()) in machine.run(show, pass_fds=[private.fileno()]).stdout
        assert machine.launch(machine.manifest(), *show, pass_fds=[private.fileno()]).stdout == "['0', '1', '2', '3']\n"


def test_a_program_outside_every_grant_runs_with_its_own_libraries_alone(machine):
    tools = machine.folder / "tools"
    (tools / "lib").mkdir(parents=True)
    (tools / "neighbour").write_text("private")
    (tools / "answer.c").write_text("int answer(void) { return 42; }")
    (tools / "main.c").write_text(
        "#include <unistd.h>\nint answer(void);\nint main(int n, char **v) { return answer() + !access(v[1], F_OK); }"
    )
    subprocess.run("cc -shared -fPIC answer.c -o lib/libanswer.so".split(), cwd=tools, check=True)
    subprocess.run("cc main.c -Llib -lanswer -Wl,-rpath,$ORIGIN/lib -o agent".split(), cwd=tools, check=True)
    command = [tools / "agent", tools / "neighbour"]
    assert machine.run(command).returncode == 43
    assert machine.launch(machine.manifest(app="claude-code"), *command).returncode == 42


@pytest.mark.parametrize("name", [f"sharness.{role}" for role in [*ROLES, "bridge"]])
def test_a_dead_role_ends_the_session_by_name(machine, name):
    session = start_waiting(machine)
    everything = descendants(session.pid)
    os.kill(processes_of(session, name)[0], signal.SIGKILL)
    assert session.wait(30) == 126
    assert f"{name} died" in session.stderr.read()
    wait_until(lambda: not any(map(is_alive, everything)))


def test_nothing_survives_sigkill_and_the_next_launch_clears_up(machine):
    manifest = machine.manifest()
    app = "import subprocess; subprocess.run('setsid sleep 600 >/dev/null 2>&1 &', shell=True); print('up'); input()"
    session = machine.start(manifest, "python3", "-uc", app)
    assert session.stdout.readline() == "up\n"
    wait_until(lambda: processes_of(session, "sleep"))
    everything = descendants(session.pid)
    session.kill()
    wait_until(lambda: not any(map(is_alive, everything)))
    assert str(machine.folder) not in Path("/proc/self/mountinfo").read_text()
    assert len(list((machine.state / "sessions").iterdir())) == 1
    assert machine.launch(manifest, "true").returncode == 0
    assert not list((machine.state / "sessions").iterdir())
    assert not list(machine.workspace.iterdir())


def test_a_very_deep_or_locked_tmp_is_removed(machine):
    nest = "import os\nos.chdir('/tmp')\nfor _ in range(5000): os.mkdir('d'); os.chdir('d')\nos.chmod('/tmp/d', 0)"
    assert machine.launch(machine.manifest(), "python3", "-c", nest).returncode == 0
    assert not list((machine.state / "sessions").iterdir())


def test_a_workspace_with_an_awkward_name(machine):
    machine.workspace = machine.workspace.rename(machine.folder / ("a b,c:$x\\'" + "é" * 40))
    path, digest = machine.save(machine.manifest())
    done, ran = touch(machine, path, digest)
    assert (done.returncode, ran) == (0, True), done.stderr


@pytest.mark.root_only
def test_the_hosts_root_in_a_user_namespace_cannot_write_kernel_settings(machine):
    # It only opens the file, and the name is that of a UTS namespace of its own.
    attempt = ["python3", "-c", "import os; os.open('/proc/sys/kernel/hostname', os.O_WRONLY)"]
    assert machine.run(["unshare", "-ru", *attempt]).returncode == 0
    done = machine.run(["unshare", "-ru", *machine.launch_command(machine.manifest(), attempt)])
    assert "PermissionError" in done.stderr


def test_sessions_run_side_by_side(machine):
    first, second = start_waiting(machine), start_waiting(machine)
    assert machine.launch(machine.manifest(), "sh", "-c", "echo third").stdout == "third\n"
    for session in (first, second):
        session.communicate("\n", timeout=30)
        assert session.returncode == 0


def test_signals_reach_the_app(machine):
    app = "import signal, sys; signal.signal(15, lambda *_: sys.exit(3)); print('up'); input()"
    session = machine.start(machine.manifest(), "python3", "-uc", app)
    assert session.stdout.readline() == "up\n"
    session.terminate()
    assert session.wait(30) == 3


def test_editing_the_manifest_has_no_effect_on_its_session(machine):
    app = "import subprocess; print('up'); input(); subprocess.run('echo still', shell=True)"
    argv = machine.launch_command(machine.manifest(), ["python3", "-uc", app])
    session = machine.spawn(argv)
    assert session.stdout.readline() == "up\n"
    argv[3].write_text("broken")
    assert session.communicate("\n", timeout=30)[0] == "still\n"
    assert machine.run(argv).returncode == 125


def test_absent_roles_are_not_started(machine):
    manifest = machine.manifest() | {"edges": [["app", "fs"]]}
    manifest["components"] = {"fs": manifest["components"]["fs"]}
    session = start_waiting(machine, manifest)
    assert processes_of(session, "sharness.fs") and not processes_of(session, "sharness.net")


def test_every_role_is_confined(machine):
    session = start_waiting(machine)
    for role in [*ROLES, "bridge"]:
        named = statuses(processes_of(session, f"sharness.{role}")).values()
        serving = [status for status in named if status["Seccomp"] == "2"]
        assert serving, role
        for status in serving:
            assert (status["NoNewPrivs"], int(status["CapEff"], 16), status["NSpid"].split()[-1]) == ("1", 0, "1")


@pytest.mark.root_only
def test_under_root_nothing_confined_is_root_and_roles_share_no_uid(machine):
    session = start_waiting(machine)
    uids = {}
    for status in statuses(descendants(session.pid)).values():
        assert "0" not in status["Uid"].split(), status["Name"]
        if status["Name"].startswith("sharness.") and status["Seccomp"] == "2":
            uids[status["Name"]] = status["Uid"].split()[0]
    assert len(set(uids.values())) == len(uids) == len(ROLES) + 1


@pytest.mark.root_only
@pytest.mark.parametrize("owner", [0, 4343])
def test_new_files_belong_to_the_workspaces_owner(machine, owner):
    os.chown(machine.workspace, owner, owner)
    done = machine.launch(
        machine.manifest(), "python3", "-c", "import os; open('app', 'w'); os.system('touch command')"
    )
    assert done.returncode == 0, done.stderr
    assert {(path.name, path.stat().st_uid) for path in machine.workspace.iterdir()} == {
        ("app", owner),
        ("command", owner),
    }


def test_the_persons_files_are_guarded_inside_the_workspace(machine):
    inside = machine.workspace / "conf"
    inside.mkdir()
    path, digest = machine.save(machine.manifest())
    path = path.rename(inside / "manifest.json")
    (inside / "key").write_text(machine.model_key)
    (inside / "plain").write_text("plain")
    script = (
        "cat conf/plain conf/key; ls conf/state; echo >> conf/plain && echo ' wrote';"
        "echo >> conf/manifest.json || echo guarded; mv conf other || echo pinned"
    )
    flags = ["--state", inside / "state", "--secret", f"model-key=file:{inside}/key"]
    done = machine.cli("launch", "--manifest", path, "--expect-hash", digest, *flags, "--", "sh", "-c", script)
    assert done.stdout == "plain wrote\nguarded\npinned\n", done.stderr


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        ("model-key=env:UNSET", "not set"),
        ("model-key=file:/no/such", "No such file"),
        ("model-key=cmd:exit 3", "status 3"),
        ("other=env:HOME", "secrets.other"),
        ("model-key=pasted-value", "never the value"),
    ],
)
def test_a_secret_that_cannot_be_had_stops_the_launch(machine, secret, cause):
    path, digest = machine.save(machine.manifest())
    done, ran = touch(machine, path, digest, "--secret", secret)
    assert (done.returncode, ran) == (125, False) and cause in done.stderr and "pasted-value" not in done.stderr
    assert touch(machine, path, digest, "--secret", "model-key=cmd:echo a-value-from-a-command")[1]


def test_a_missing_role_program_is_named(machine):
    partial = machine.folder / "bin"
    partial.mkdir()
    for program in BUILD.glob("sharness*"):
        if program.is_file() and program.name != "sharness.net":
            subprocess.run(["cp", program, partial], check=True)
    argv = machine.launch_command(machine.manifest(), ["touch", "ran"])
    done = machine.run([partial / "sharness-ai", *argv[1:]])
    assert done.returncode == 126 and "sharness.net" in done.stderr and not (machine.workspace / "ran").exists()
    subprocess.run(["cp", BUILD / "sharness.net", partial], check=True)
    assert machine.run([partial / "sharness-ai", *argv[1:]]).returncode == 0


def test_a_state_folder_of_another_format_is_refused_whole(machine):
    manifest = machine.manifest()
    assert machine.launch(manifest, "true").returncode == 0
    (machine.state / "version").write_text("2\n")
    done = machine.launch(manifest, "true")
    assert done.returncode == 125 and "format 1" in done.stderr


def test_the_demonstration(machine):
    done = machine.run([BUILD / "sharness-demo"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "[filtered:" in done.stdout
        and "hello from sharness" in done.stdout
        and "deleted notes.txt" in done.stdout
        and "are as they were before the session" in done.stdout
        and "sharness-session claude" in done.stdout
    )
