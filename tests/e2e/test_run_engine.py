"""The confinement engine, through `run`. Each refusal stands beside the same action succeeding."""

import json
import os
import pty
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, descendants, wait_until
from policies import NO_USER_NAMESPACES, attempt, command, connect, policy, run, without_call

ABI = json.loads(subprocess.check_output([BUILD / "sharness-ai", "probe", "--json"]))["landlock_abi"]
LOADER = next(path for folder in ("/lib64", "/lib") for path in Path(folder).glob("ld-linux*"))
WRITES = [
    "open('file', 'a').write('x')",
    "os.truncate('file', 1)",
    "os.chmod('file', 0o600)",
    "os.utime('file', (1, 1))",
    "os.mkdir('folder')",
    "os.symlink('file', 'link')",
    "os.link('file', 'folder/twin')",
    "os.rename('file', 'folder/moved')",
]


@pytest.fixture
def outside(machine):
    folder = machine.folder / "outside"
    folder.mkdir()
    (folder / "note").write_text("private")
    return folder


def test_only_granted_paths_exist(machine, outside):
    look = [f"open('{outside}/note').read()", f"os.stat('{outside}')", f"open('/proc/1/root{outside}/note')"]
    assert attempt(machine, policy(read=[outside]), *look[:2]) == ["ok", "ok"]
    assert attempt(machine, policy(read=["/work"]), *look) == ["ENOENT", "ENOENT", "EACCES"]


def test_a_read_grant_allows_no_change_of_any_kind(machine):
    file = machine.workspace / "file"
    file.write_text("text")
    before = file.stat()
    assert "ok" not in attempt(machine, policy(read=["/work"]), *WRITES)
    assert (file.stat().st_ctime_ns, os.listdir(machine.workspace)) == (before.st_ctime_ns, ["file"])
    assert attempt(machine, policy(write=["/work"]), *WRITES) == ["ok"] * len(WRITES)
    assert (machine.workspace / "folder").stat().st_uid == machine.workspace.stat().st_uid


def test_a_single_file_can_be_granted(machine, outside):
    (outside / "other").write_text("")
    results = attempt(
        machine,
        policy(write=[outside / "note"]),
        f"open('{outside}/note', 'w').write('new')",
        f"open('{outside}/other')",
    )
    assert (results, (outside / "note").read_text()) == (["ok", "ENOENT"], "new")


@pytest.mark.parametrize("launch", ["./copy", f"{LOADER} ./copy"], ids=["directly", "through the loader"])
def test_write_does_not_grant_execute(machine, launch):
    script = f"cp /bin/echo copy && {launch} ran"
    refused = run(machine, policy(write=["/work"]), "sh", "-c", script)
    assert refused.returncode != 0 and refused.stdout == "" and (machine.workspace / "copy").exists()
    assert run(machine, policy(write=["/work"], run=["/work"]), "sh", "-c", script).stdout == "ran\n"


def test_a_program_in_memory_runs_only_where_written_programs_may(machine):
    statement = (
        "fd = os.memfd_create('copy', 0); os.write(fd, open('/bin/true', 'rb').read());"
        "os.waitpid(os.posix_spawn(f'/proc/self/fd/{fd}', ['true'], {}), 0)"
    )
    assert attempt(machine, policy(write=["/work"]), statement) == ["ENOSYS"]
    assert attempt(machine, policy(write=["/work"], run=["/work"]), statement) == ["ok"]


def test_no_setuid_or_setgid_bit_can_be_set(machine):
    statements = [
        "os.close(os.open('plain', os.O_CREAT, 0o755))",
        "os.chmod('plain', 0o4755)",
        "os.fchmod(os.open('plain', os.O_RDONLY), 0o2755)",
        "os.open('born', os.O_CREAT, 0o4755)",
        "os.mknod('node', 0o104755)",
        "os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o4755)",
    ]
    assert attempt(machine, policy(write=["/work"]), *statements) == ["ok"] + ["EPERM"] * 5
    assert not any(path.stat().st_mode & 0o6000 for path in machine.workspace.iterdir())
    assert attempt(machine, None, *statements) == ["ok"] * 6


def test_it_has_no_privilege_and_no_stray_descriptor(machine, outside):
    with open(outside / "note") as stray:
        script = f"grep -E '^(Cap...|NoNewPrivs|Uid)' /proc/self/status; cat /proc/self/fd/{stray.fileno()}"
        inside = run(machine, policy(), "sh", "-c", script, pass_fds=[stray.fileno()]).stdout
        assert run(machine, None, "sh", "-c", script, pass_fds=[stray.fileno()]).stdout.endswith("private")
    status = dict(line.split(":\t") for line in inside.splitlines())
    assert {int(value, 16) for key, value in status.items() if key.startswith("Cap")} == {0}
    assert status["NoNewPrivs"] == "1" and "0" not in status["Uid"].split()


def test_it_cannot_make_a_user_namespace(machine):
    assert "not permitted" in run(machine, policy(), "unshare", "-U", "true").stderr
    assert run(machine, None, "unshare", "-U", "true").returncode == 0


def test_other_processes_are_out_of_sight_and_reach(machine):
    other = machine.spawn(["sleep", "100"])
    statements = [f"os.kill({other.pid}, 0)", f"open('/proc/{other.pid}/cmdline')"]
    assert attempt(machine, policy(read=["/", "/proc"]), *statements) == ["ESRCH", "ENOENT"]
    assert attempt(machine, None, *statements) == ["ok", "ok"]


@pytest.mark.parametrize("prefix", [[], NO_USER_NAMESPACES], ids=["namespaces", "no namespaces"])
@pytest.mark.parametrize("ports", [None, [443]], ids=["offline", "online"])
@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_a_unix_socket_outside_is_unreachable(machine, abstract, ports, prefix):
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(machine.workspace, os.O_PATH)
        machine.callback(os.close, folder)
        address = f"\0sharness-test-{os.urandom(8).hex()}" if abstract else "socket"
        listener.bind(address if abstract else f"/proc/self/fd/{folder}/socket")
        listener.listen()
        statement = f"socket.socket(socket.AF_UNIX).connect({address!r})"
        assert attempt(machine, None, statement) == ["ok"]
        rules = policy(write=["/work"], ports=ports)
        assert attempt(machine, rules, statement, prefix=prefix, flags=["--best-effort"] * (ABI < 4)) != ["ok"]


@pytest.mark.skipif(ABI < 9, reason="below Landlock ABI 9 `run` refuses all Unix sockets")
def test_its_own_unix_socket_works(machine):
    serve = "server = socket.socket(socket.AF_UNIX); server.bind('own'); server.listen()"
    dial = "socket.socket(socket.AF_UNIX).connect('own')"
    assert attempt(machine, policy(write=["/work"]), serve, dial) == ["ok", "ok"]


def test_network_none_is_an_empty_namespace_with_a_loopback(machine):
    with socket.create_server(("127.0.0.1", 0)) as host:
        own = "own = socket.create_server(('127.0.0.1', 0)); socket.socket().connect(own.getsockname())"
        assert attempt(machine, policy(), connect(host), own) == ["ECONNREFUSED", "ok"]
        assert attempt(machine, None, connect(host)) == ["ok"]


@pytest.mark.skipif(ABI < 4, reason="port rules need Landlock ABI 4")
def test_a_port_list_allows_those_connects_and_no_way_round(machine):
    with socket.create_server(("127.0.0.1", 0)) as listed, socket.create_server(("127.0.0.1", 0)) as other:
        statements = [
            connect(listed),
            "socket.getaddrinfo('localhost', 80)",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {other.getsockname()})",
            connect(other),
            f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {other.getsockname()})",
            "socket.socket().bind(('127.0.0.1', 0))",
            "socket.socket().listen()",
        ]
        rules = policy(ports=[listed.getsockname()[1]])
        rules["files"]["read"] = []
        assert attempt(machine, None, *statements) == ["ok"] * 7
        assert attempt(machine, rules, *statements) == ["ok"] * 3 + ["EACCES", "ENOTSUP", "EACCES", "EPERM"]
        assert attempt(machine, policy(ports=[]), connect(listed)) == ["EACCES"]


def test_a_writable_path_through_a_symlink_is_refused(machine, outside):
    (machine.workspace / "out").symlink_to(outside)
    refused = run(machine, policy(write=["/work/out"]), "touch", outside / "new")
    assert refused.returncode == 126 and "through a symlink" in refused.stderr and not (outside / "new").exists()
    assert run(machine, policy(write=[outside]), "touch", outside / "new").returncode == 0


def test_a_symlink_in_the_workspace_leads_nowhere_new(machine, outside):
    (machine.workspace / "vault").symlink_to(outside)
    assert run(machine, policy(read=["/work/vault"]), "cat", "vault/note").returncode == 126
    assert attempt(machine, policy(write=["/work"]), "open('vault/note')") == ["ENOENT"]
    assert attempt(machine, policy(read=["/work", outside]), "open('vault/note')") == ["ok"]


def test_a_missing_path_is_skipped_and_the_rest_holds(machine):
    rules = policy(read=["/no/such", "/work"], write=["/work/absent", "/etc/passwd/x"], run=["/nor/this"])
    assert attempt(machine, rules, "os.listdir('/work')", "os.mkdir('/work/absent')") == ["ok", "EROFS"]


def test_a_workspace_beneath_tmp_does_not_take_its_rights(machine):
    with tempfile.TemporaryDirectory(dir="/tmp") as closed:
        machine.workspace = Path(closed) / "project"
        machine.workspace.mkdir()
        statements = [f"open('{closed}/beside', 'w')", "os.listdir('/work')", "open('/work/new', 'w')"]
        assert attempt(machine, policy(read=["/work"], write=["/tmp"]), *statements) == ["ok", "ok", "EROFS"]
        assert attempt(machine, policy(write=["/work", "/tmp"]), *statements) == ["ok"] * 3
        assert run(machine, policy(read=["/work"], write=["/tmp"]), "true", prefix=NO_USER_NAMESPACES).returncode == 126


def test_the_root_can_be_granted(machine, outside):
    statements = [f"open('{outside}/note')", "os.listdir('/work')", f"open('{outside}/note', 'a')", "os.mkdir('/new')"]
    rules = policy(read=["/", outside])
    rules["files"]["exec"] = ["/"]
    assert attempt(machine, rules, *statements) == ["ok", "ok", "EROFS", "EROFS"]


@pytest.mark.parametrize("folder", [".config/sharness-ai", ".local/state/sharness-ai"])
def test_the_state_and_config_folders_stay_hidden(machine, folder):
    hidden = machine.home / folder
    hidden.mkdir(parents=True)
    (hidden / "key").write_text("private")
    (hidden.parent / "neighbour").write_text("")
    statements = [
        f"open('{hidden.parent}/neighbour', 'a')",
        f"open('{hidden}/key')",
        f"open('{hidden}/planted', 'w')",
        f"os.rename('{hidden.parent}', '{hidden.parent}.moved')",
    ]
    rules = policy(read=[hidden / "key"], write=[machine.home, hidden])
    assert attempt(machine, rules, *statements) == ["ok", "ENOENT", "EROFS", "EBUSY"]
    assert attempt(machine, None, *statements) == ["ok"] * 4


def test_the_policy_file_and_the_programs_are_unwritable(machine):
    own, copy = machine.workspace / "policy.json", machine.workspace / "sharness-ai"
    own.write_text(json.dumps(policy(write=["/work"])))
    shutil.copy(BUILD / "sharness-ai", copy)
    script = "for name in other policy.json sharness-ai; do touch new; mv new $name && echo $name; done"
    assert machine.run([copy, *command(machine, own, "sh", "-c", script)[1:]]).stdout == "other\n"
    assert run(machine, None, "sh", "-c", script).stdout.split() == ["other", "policy.json", "sharness-ai"]


def test_a_layer_cannot_widen_through_a_symlink(machine, outside):
    shared = machine.folder / "shared"
    shared.mkdir()
    (shared / "link").symlink_to(outside)
    inner = policy(read=[shared / "link"])
    assert run(machine, inner, "cat", outside / "note").stdout == "private"
    refused = run(machine, [policy(read=[shared]), inner], "cat", outside / "note")
    assert (refused.returncode, refused.stdout) == (126, "") and "does not grant" in refused.stderr
    assert run(machine, [policy(read=[shared, outside]), inner], "cat", outside / "note").stdout == "private"


STREAMS = "echo a >/dev/stdout; echo b >>/dev/stderr; cat <(echo c) >>/dev/stdout; head -c1 /dev/urandom >/dev/null"


def test_standard_streams_reopen_as_pipes(machine):
    result = run(machine, policy(), "bash", "-ec", STREAMS + "; cat /dev/stdin", input="d\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "a\nc\nd\n", "b\n")


def test_standard_streams_reopen_as_files(machine, outside):
    with open(outside / "note") as source, open(outside / "log", "a") as log:
        script = STREAMS + "; cat /dev/stdin; ! echo changed 2>/dev/null >/dev/stdin"
        result = run(machine, policy(), "bash", "-ec", script, stdin=source, stdout=log, stderr=log)
    assert (result.returncode, (outside / "log").read_text()) == (0, "a\nb\nc\nprivate")
    assert (outside / "note").read_text() == "private"


def test_a_terminal_is_a_fresh_one(machine):
    master, terminal = pty.openpty()
    machine.callback(os.close, master)
    script = STREAMS + "; test -t 1; echo d >/dev/tty; stat -Lc %d /dev/stdout"
    device = os.fstat(terminal).st_dev
    result = run(machine, policy(), "bash", "-ec", script, stdin=terminal, stdout=terminal, stderr=terminal)
    shown = b""
    while result.returncode == 0 and shown.count(b"\n") < 5:
        shown += os.read(master, 100)
    os.close(terminal)
    assert shown.split()[:4] == [b"a", b"b", b"c", b"d"] and int(shown.split()[4]) != device


def test_shared_memory_is_private_and_only_there_when_granted(machine):
    name = f"/dev/shm/sharness-test-{os.getpid()}"
    assert attempt(machine, policy(), f"open('{name}', 'w')") == ["ENOENT"]
    assert attempt(machine, policy(write=["/dev/shm"]), f"open('{name}', 'w')") == ["ok"]
    assert not os.path.exists(name)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_outlives_it(machine, ending):
    process = machine.spawn(command(machine, policy(), "sh", "-c", "setsid sleep 100 & echo ready; read line"))
    assert process.stdout.readline() == "ready\n"
    family = descendants(process.pid)
    assert len(family) == 3
    if os.geteuid() == 0:
        assert all("\nUid:\t0\t" not in Path(f"/proc/{pid}/status").read_text() for pid in family)
    process.kill() if ending == "kill" else process.stdin.close()
    assert process.stdout.read() == ""
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in family))


def test_without_namespaces_it_still_confines_and_says_what_is_lost(machine, outside):
    with socket.create_server(("127.0.0.1", 0)) as host:
        statements = [
            "open('made', 'w')",
            f"open('{outside}/note')",
            f"open('{outside}/new', 'w')",
            connect(host),
            "socket.socket(type=socket.SOCK_DGRAM)",
        ]
        rules = policy(write=["/work"])
        assert attempt(machine, rules, *statements, prefix=NO_USER_NAMESPACES) == ["ok"] + ["EACCES"] * 4
        assert attempt(machine, None, *statements, prefix=NO_USER_NAMESPACES) == ["ok"] * 5
    said = run(machine, rules, "true", prefix=NO_USER_NAMESPACES).stderr
    assert "Landlock and seccomp alone" in said and "not covered: " in said
    assert run(machine, rules, "true").stderr == ""


def test_without_namespaces_a_hidden_folder_under_a_grant_stops_it(machine):
    (machine.home / ".config/sharness-ai").mkdir(parents=True)
    refused = run(machine, policy(read=[machine.home]), "echo", "ran", prefix=NO_USER_NAMESPACES)
    assert (refused.returncode, refused.stdout) == (126, "") and "cannot be guarded" in refused.stderr
    anyway = run(
        machine, policy(read=[machine.home]), "echo", "ran", prefix=NO_USER_NAMESPACES, flags=["--best-effort"]
    )
    assert anyway.stdout == "ran\n" and "not held: " in anyway.stderr


def test_without_landlock_nothing_runs_unless_asked(machine):
    missing = without_call("landlock_create_ruleset")
    refused = run(machine, policy(), "echo", "ran", preexec_fn=missing)
    assert (refused.returncode, refused.stdout) == (126, "") and "Landlock" in refused.stderr
    anyway = run(machine, policy(), "echo", "ran", preexec_fn=missing, flags=["--best-effort"])
    assert anyway.stdout == "ran\n" and "not held: " in anyway.stderr
