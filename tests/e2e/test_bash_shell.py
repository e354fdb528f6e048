"""The shell client behaves like bash to its caller."""

import fcntl
import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import termios
import time

import pytest
from driven_app import PIPE, shell
from harness import Machine, fake_secret, peak_memory_mib, wait_until
from screen import Screen
from shell_rig import App, add_profile, shell_manifest

TOKEN = fake_secret("ghp" + "_", 36, seed=1)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("shell")) as machine:
        manifest = shell_manifest(machine)
        manifest["app"]["forward"] = ["git", "cat", "absent-program"]
        add_profile(manifest, "lone")
        add_profile(manifest, "brief", timeout_s=1)
        yield App(machine, manifest)


def test_arguments_arrive_byte_for_byte(app):
    arguments = [b"a!b", b"'\"", b"$HOME `x`", b"line\nline", b"\xff\xfe", b"", b"--profile", b"x" * 100_000] * 4
    status, out, _ = app.call("sh", 'printf "%s\\0" "$@"', "zero", *arguments)
    assert (status, out) == (0, b"".join(argument + b"\0" for argument in arguments))


def test_status_streams_folder_and_umask(app):
    (app.machine.workspace / "sub dir").mkdir()
    done = app.sh("pwd; umask; echo problem >&2; exit 42", cwd="sub dir", umask=0o027)
    assert (done.returncode, done.stdout, done.stderr) == (42, f"{app.machine.workspace}/sub dir\n0027\n", "problem\n")
    assert app.sh("kill -SEGV $$").returncode == -signal.SIGSEGV
    assert app.sh("no-such-program").returncode == 127


def test_a_folder_that_the_profile_cannot_see_is_refused(app):
    app.call("os.mkdir", "/tmp/only-here")
    assert app.ok("pwd", cwd="/tmp/only-here") == "/tmp/only-here\n"
    done = app.sh("pwd", cwd="/tmp/only-here", profile="analyse")
    assert (done.returncode, done.stdout) == (126, "")
    assert "cannot enter the folder /tmp/only-here" in done.stderr


def test_a_folder_that_was_removed_is_refused(app):
    def from_folder(removes):
        os.makedirs("/tmp/going", exist_ok=True)
        leave = (lambda: os.rmdir("/tmp/going")) if removes else None
        done = subprocess.run(shell("pwd"), cwd="/tmp/going", preexec_fn=leave, stdin=PIPE, capture_output=True)
        return done.returncode, done.stdout, b"working folder" in done.stderr

    assert app.call(from_folder, False) == (0, b"/tmp/going\n", False)
    assert app.call(from_folder, True) == (126, b"", True)


def test_an_empty_profile_variable_means_the_default(app):
    assert app.ok("echo $SHARNESS_AI_PROFILE", env={"SHARNESS_AI_PROFILE": ""}) == "develop\n"


def test_both_streams_keep_their_order_in_one_place(app):
    def merged(script):
        return subprocess.run(shell(script), stdin=subprocess.DEVNULL, stdout=PIPE, stderr=subprocess.STDOUT).stdout

    out = app.call(merged, "for i in {1..500}; do echo o$i; echo e$i >&2; done")
    assert out.decode().split() == [f"{stream}{i}" for i in range(1, 501) for stream in "oe"]


def test_binary_data_passes_both_ways_unchanged(app):
    def echo(size):
        import hashlib
        import random

        done = subprocess.run(shell("cat"), input=random.Random(7).randbytes(size), stdout=PIPE)
        return hashlib.sha256(done.stdout).hexdigest()

    assert app.call(echo, 8 << 20) == hashlib.sha256(random.Random(7).randbytes(8 << 20)).hexdigest()


@pytest.mark.parametrize("kind", ["pipe", "file", "socket"])
def test_a_command_takes_only_the_input_that_it_reads(app, kind):
    def share(kind):
        if kind == "file":
            writing, reading = os.open("/tmp/input", os.O_WRONLY | os.O_CREAT), os.open("/tmp/input", os.O_RDONLY)
        else:
            reading, writing = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
        os.write(writing, b"one\ntwo\nthree\n")
        os.close(writing)
        scripts = ["sleep 0.05", "read -r line; echo $line", "true", "cat /dev/stdin"]
        return [subprocess.run(shell(script), stdin=reading, stdout=PIPE).stdout for script in scripts]

    assert app.call(share, kind) == [b"", b"one\n", b"", b"two\nthree\n"]


def test_a_command_that_enlarges_its_input_pipe_gets_all_of_it(app):
    def feed(program):
        return subprocess.run(shell(program), input=b"x" * 500_000, stdout=PIPE, timeout=20).stdout

    enlarge = "import fcntl, select; fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 17); select.select([0], [], [])"
    assert app.call(feed, f"/usr/bin/python3 -c '{enlarge}'; wc -c") == b"500000\n"


def test_a_prompt_appears_before_its_answer(app):
    def converse():
        process = subprocess.Popen(shell("printf 'Name? '; read -r name; echo Hi $name"), stdin=PIPE, stdout=PIPE)
        return process.stdout.read(6), process.communicate(b"Ada\n")[0]

    assert app.call(converse) == (b"Name? ", b"Hi Ada\n")


def test_a_reader_that_leaves_gives_the_command_sigpipe(app):
    def leave():
        process = subprocess.Popen(shell("yes"), stdin=subprocess.DEVNULL, stdout=PIPE)
        process.stdout.read(10)
        process.stdout.close()
        return process.wait(20)

    assert app.call(leave) == -signal.SIGPIPE


def signal_once_ready(script, number):
    process = subprocess.Popen(shell(script), stdin=subprocess.DEVNULL, stdout=PIPE)
    process.stdout.readline()
    process.send_signal(number)
    return process.stdout.read(), process.wait(20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_command(app, number):
    trapping = f"trap 'echo caught; exit 9' {number:d}; echo ready; while :; do sleep 0.02; done"
    assert app.call(signal_once_ready, trapping, int(number)) == (b"caught\n", 9)
    assert app.call(signal_once_ready, "echo ready; exec sleep 60", int(number)) == (b"", -number)


def test_an_interrupted_client_ends_though_nobody_reads_it(app):
    def interrupt():
        process = subprocess.Popen(shell("yes"), stdin=subprocess.DEVNULL, stdout=PIPE)
        size = fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ)
        while int.from_bytes(fcntl.ioctl(process.stdout, termios.FIONREAD, bytes(4)), "little") < size // 2:
            time.sleep(0.02)
        process.terminate()
        return process.wait(20)

    assert app.call(interrupt) == -signal.SIGTERM


DETACHED = (
    "(setsid sh -c 'trap \"\" TERM INT HUP; touch /tmp/up-{0}; exec sleep {0}' &); until [ -e /tmp/up-{0} ]; do :; done"
)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_remains_of_an_interrupted_command(app, number):
    kept, ended = 7000 + number, 8000 + number
    app.ok(DETACHED.format(kept))
    app.call(signal_once_ready, DETACHED.format(ended) + "; echo ready; sleep 60", int(number))
    wait_until(lambda: not app.processes(f"sleep {ended}"))
    assert app.processes(f"sleep {kept}"), "the same grandchild survives a command that ends by itself"


def test_nothing_remains_of_a_command_that_times_out(app):
    done = app.sh(DETACHED.format(9001) + "; echo started; sleep 60", profile="brief")
    assert (done.returncode, done.stdout) == (124, "started\n")
    assert "timed out after 1 s" in done.stderr
    assert not app.processes("sleep 9001")
    assert app.ok("echo next", profile="brief") == "next\n"


@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_command_gains_nothing_by_signalling_its_supervisor(app, name):
    done = app.sh(DETACHED.format(len(name) + ord(name[0])) + f"; kill -{name} $PPID; sleep 60", profile="brief")
    assert done.returncode in (124, -signal.SIGKILL)
    wait_until(lambda: not app.processes(f"sleep {len(name) + ord(name[0])}"))


def test_a_command_cannot_outlast_its_timeout_by_limiting_its_supervisor(app):
    done = app.sh("prlimit --pid $PPID --nofile=1; sleep 15", profile="brief")
    assert done.returncode == 124 and "Operation not permitted" in done.stderr


@pytest.mark.parametrize("name", ["TERM", "KILL", "STOP"])
@pytest.mark.parametrize("target", ["--newest", ""])
def test_signals_to_the_prepared_sandbox_do_not_reach_the_next_command(app, name, target):
    others = "$(pgrep {} -x sharness.bash | grep -vx -e 1 -e $PPID)"
    ready = f"until set -- {others.format('')}; [ $# = 2 ]; do sleep 0.02; done"
    app.ok(f"{ready}; kill -{name} {others.format(target)}; sleep 0.1", profile="lone")
    assert app.ok("echo next", profile="lone") == "next\n"


def test_the_environment_passes_less_credentials_and_endpoints(app):
    withheld = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_MESSAGING_TOKEN"]
    given = dict.fromkeys([*withheld, "HTTPS_PROXY", "MINE"], "a b\nc") | {"PATH": "/venv/bin:/.sharness/bin:/usr/bin"}
    seen = dict(entry.split("=", 1) for entry in app.ok("env -0", env=given).split("\0")[:-1])
    assert seen["MINE"] == "a b\nc"
    assert not {*withheld, "HTTPS_PROXY", "SHARNESS_AI_BASH_URL"} & seen.keys()
    assert seen["PATH"].startswith("/venv/bin:") and ".sharness" not in seen["PATH"]
    assert app.ok("$SHELL -lc 'echo ${PATH%%:*}'", env=given) == "/venv/bin\n"


def test_a_secret_is_filtered_however_it_is_written(app):
    (app.machine.workspace / "token").write_text(TOKEN + "\n")
    whole = app.ok("cat token")
    assert whole.startswith("[filtered:") and TOKEN[4:12] not in whole
    assert app.ok("head -c 15 token; sleep 0.3; tail -c +16 token") == whole
    assert app.sh("cat token >&2").stderr == whole
    assert app.ok("rev token") == TOKEN[::-1] + "\n", "the command itself reads the real one"


def test_a_placeholder_is_not_written_over_the_secret(app):
    config = app.machine.workspace / "config"
    config.write_text(f"token={TOKEN}\n")
    done = app.sh(f"cat > config <<'END'\n{app.ok('cat config')}END")
    assert done.returncode == 126 and "placeholder" in done.stderr
    assert config.read_text() == f"token={TOKEN}\n"
    app.ok("cat > config <<'END'\ntoken=[other]\nEND")
    assert config.read_text() == "token=[other]\n"


def test_forwarded_programs_run_in_a_sandbox(app):
    def forward():
        profile = subprocess.check_output(["git", "-c", "alias.p=!echo $SHARNESS_AI_PROFILE", "p"], stdin=PIPE)
        server = subprocess.Popen(["cat"], stdin=PIPE, stdout=PIPE, bufsize=0)
        echoed = [server.stdin.write(b"%d\n" % i) and server.stdout.readline() for i in range(50)]
        server.stdin.close()
        unlisted = subprocess.run(["id"], executable="sharness-bash", stdin=PIPE, stderr=PIPE)
        absent = subprocess.run(["absent-program"], stdin=PIPE, stderr=PIPE)
        return profile, echoed, server.wait(), unlisted.returncode, unlisted.stderr, absent.returncode

    profile, echoed, status, unlisted, message, absent = app.call(forward)
    assert (profile, echoed, status) == (b"develop\n", [b"%d\n" % i for i in range(50)], 0)
    assert (unlisted, absent) == (126, 127) and b"app.forward" in message


STREAMS = (
    "echo a >/dev/stdout; cat <(echo b) /dev/null >>/dev/stdout; cat <<<c >>/dev/stderr; head -c 9 /dev/urandom | wc -c"
)


@pytest.mark.parametrize("profile", ["develop", "analyse"])
def test_special_files_work_with_a_pipe_and_a_file(app, profile):
    def to_file(script, profile):
        with open("/tmp/output", "w+") as file:
            subprocess.run(shell(script, profile=profile), stdin=PIPE, stdout=file, stderr=file)
            return file.seek(0) or file.read()

    done = app.sh(STREAMS, profile=profile)
    assert (done.stdout, done.stderr) == ("a\nb\n9\n", "c\n")
    assert app.call(to_file, STREAMS, profile) == "a\nb\nc\n9\n"


def test_a_terminal_reaches_the_command(machine):
    screen = Screen(machine)
    (machine.workspace / "streams.sh").write_text(f"({STREAMS}) | tr -d '\\n'; echo ok >/dev/stdout")
    screen.run(machine.launch_command(shell_manifest(machine), ["sh", "-c", "PS1=INNER: exec bash --norc -i"]))
    screen.expect("INNER:")
    screen.enter("bash streams.sh; stty size")
    screen.expect("ab9ok\n50 160")
    screen.tmux("resize-window", "-x", "100", "-y", "30")
    screen.enter("until [ $(tput cols) = 100 ]; do sleep .1; done; (echo sleeping-$((1+1)); sleep 60)")
    screen.expect("sleeping-2")
    screen.press("C-c")
    screen.enter("echo status-$?; exit 5")
    screen.expect("status-130")


def test_ctrl_c_reaches_a_command_that_needs_approval(machine):
    screen = Screen(machine)
    app = """if True:
        import signal, subprocess
        signal.signal(signal.SIGINT, lambda *_: None)
        argv = ["sharness-bash", "--profile", "admin", "-c", "seq 101 102; sleep 600"]
        for turn in 1, 2:
            print("turn", turn, subprocess.call(argv))"""
    screen.run(machine.launch_command(shell_manifest(machine), ["/usr/bin/python3", "-c", app]))
    screen.expect("waiting for the person")
    screen.press("C-c")
    screen.expect("turn 1 -2", 20)
    assert machine.cli("approve", "--state", machine.state, input="y\n").stdout.endswith("allowed\n")
    screen.expect("\n101\n102\n", 20)
    screen.press("C-c")
    screen.expect("turn 2 -2", 20)


def test_ctrl_z_and_fg_reach_a_command_on_a_terminal(machine):
    screen = Screen(machine)
    screen.run(machine.launch_command(shell_manifest(machine), ["sh", "-c", "echo reading; exec sed s/^/got-/"]))
    screen.expect("reading")
    screen.press("C-z")
    screen.expect("Stopped")
    screen.enter("fg")
    screen.enter("word")
    screen.expect("got-word")


def test_a_stopped_client_stops_its_command(app):
    def pause():
        script = "echo ready; until [ -e /tmp/go ]; do sleep 0.02; done; echo done"
        process = subprocess.Popen(shell(script), stdin=subprocess.DEVNULL, stdout=PIPE, process_group=0)
        process.stdout.readline()
        process.send_signal(signal.SIGTSTP)
        stopped = os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        states = subprocess.check_output(shell("touch /tmp/go; ps -eo stat,args | grep [r]eady"), stdin=PIPE)
        process.send_signal(signal.SIGCONT)
        return stopped, states[:1], process.communicate()[0]

    assert app.call(pause) == (True, b"T", b"done\n")


def test_sigcont_reaches_a_command_that_stopped_itself(app):
    def resume():
        process = subprocess.Popen(shell("echo $$; kill -STOP $$; echo on"), stdin=subprocess.DEVNULL, stdout=PIPE)
        pid = int(process.stdout.readline())
        subprocess.run(shell(f"until grep -q stopped /proc/{pid}/status; do sleep 0.02; done"), stdin=PIPE)
        process.send_signal(signal.SIGCONT)
        return process.communicate(timeout=20)[0]

    assert app.call(resume) == b"on\n"


@pytest.mark.once
@pytest.mark.unsanitized("ASan's quarantine holds on to freed memory")
def test_unfinished_requests_are_held_in_bounded_memory(machine):
    def begin(count):
        payload = b"v1\0abash\0a-c\0aecho fine\0" + (b"eBIG=" + b"x" * 100_000 + b"\0") * 15
        payload += (b"eANTHROPIC_WITHHELD=" + b"x" * 1_000_000 + b"\0") * 6
        globals()["begun"] = connections = [socket.socket(socket.AF_UNIX) for _ in range(count)]
        for connection in connections:
            connection.connect("\0sharness-shell")
            connection.sendall(b"\1" + len(payload).to_bytes(4, "big") + payload[:-1])

    def finish():
        answers = []
        for connection in globals()["begun"]:
            with connection:
                connection.sendall(b"\0")
                answers.append(connection.makefile("rb").read())
        return answers

    app = App(machine, shell_manifest(machine))
    app.call(begin, 40)
    assert app.ok("echo small") == "small\n"
    assert peak_memory_mib(*app.processes("/sharness.bridge")) < 50
    assert peak_memory_mib(*app.processes("/sharness.bash")) < 150
    answers = app.call(finish)
    ran, refused = (sum(word in answer for answer in answers) for word in (b"fine", b"limit.requests"))
    assert ran and refused and ran + refused == 40
    app.call(begin, 1)
    assert b"fine" in app.call(finish)[0]


def test_malformed_frames_close_only_their_own_connection(app):
    def send(data):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect("\0sharness-shell")
            connection.sendall(data)
            return connection.makefile("rb").read()

    def start(payload):
        return b"\1" + len(payload).to_bytes(4, "big") + payload

    assert b"fine" in app.call(send, start(b"v1\0abash\0a-c\0aecho fine\0"))
    assert b"different versions" in app.call(send, start(b"v2\0abash\0"))
    assert b"malformed" in app.call(send, start(b"v1\0abash\0u7777\0"))
    for junk in (b"\1\xff\xff\xff\xff", b"GET / HTTP/1.1\r\n\r\n", b"\3\0\0\0\0", start(b"v1\0abash\0") * 2):
        assert app.call(send, junk) == b""
    assert app.ok("echo next") == "next\n"


def test_run_route(app):
    (app.machine.workspace / "inner").mkdir()
    (app.machine.workspace / "inner/token").write_text(TOKEN)
    status, reply = app.post({"cmd": "cat token; printf '\\xff' >&2; exit 3", "cwd": "inner", "profile": "analyse"})
    assert (status, reply["exit"], reply["stderr"], reply["filtered"], reply["truncated"]) == (
        200,
        3,
        "\ufffd",
        1,
        False,
    )
    assert reply["stdout"].startswith("[filtered:") and isinstance(reply["ms"], int)
    reply = app.post({"cmd": "sleep 60", "timeout_s": 0.2})[1]
    assert (reply["exit"], reply["stopped_by"]) == (124, "timeout_s")
    reply = app.post({"cmd": "yes | head -c 5000000"})[1]
    assert reply["truncated"] and len(reply["stdout"]) == 4 << 20 and "was cut" in reply["stderr"]
    assert app.post({"cmd": "pwd"} | dict.fromkeys(("profile", "cwd", "timeout_s")))[1]["stdout"] == (
        f"{app.machine.workspace}\n"
    )
    listed = app.post(None, "/v0/profiles")[1]
    assert listed["default_profile"] == "develop" and listed["profiles"]["admin"]["approve"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, "cmd"),
        ({"cmd": "a\0b"}, 400, "U+0000"),
        ({"cmd": "true", "timeout_s": "1"}, 400, "timeout_s"),
        ({"cmd": "true", "cwd": 1}, 400, "$.cwd: must be a string"),
        ({"cmd": "true", "cwd": "/a" * 3000}, 400, "working folder"),
        ({"cmd": "true", "profile": "root"}, 403, "no profile 'root' (it has analyse"),
        ({"cmd": "echo [filtered:github-token:0123abcd]"}, 403, "placeholder"),
    ],
)
def test_run_route_refusals(app, body, status, words):
    answered, reply = app.post(body)
    assert answered == status and words in reply["error"]["message"]


def test_the_audit_log_has_the_command_and_each_new_preamble_once(app):
    for word in ("first", "second"):
        app.ok(f"export WRAPPED=1 && eval 'echo '\\''{word}'\\''' < /dev/null && pwd -P >| /tmp/claude-1a2b-cwd")
    app.ok(f"true {TOKEN}")
    wait_until(lambda: any(line.get("command", "").startswith("true [filtered:") for line in app.machine.audit()))
    lines = [line for line in app.machine.audit() if "preamble_hash" in line]
    assert [(line["command"], line.get("preamble"), line["exit"], line["profile"]) for line in lines] == [
        ("echo 'first'", "export WRAPPED=1", 0, "develop"),
        ("echo 'second'", None, 0, "develop"),
    ]
    assert TOKEN not in json.dumps(app.machine.audit())


def test_a_refused_command_does_not_use_up_its_preamble(app):
    """Refusals are only counted once there are very many, so their lines cannot be relied on."""
    wrapped = "export REFUSED_FIRST=1 && eval 'true again' && pwd -P >| /tmp/claude-1a2b-cwd"
    assert app.sh(wrapped, profile="absent").returncode == 126
    app.ok(wrapped)
    (ran,) = wait_until(lambda: [line for line in app.machine.audit() if line.get("command") == "true again"][1:])
    assert ran["preamble"] == "export REFUSED_FIRST=1"
