"""The log keeps its facts, and nobody who fails to read an output holds up a session."""

import json
import os
import pty
import signal
import threading

import pytest
from driver import PYTHON, Driver
from files_rig import App, manifest_with
from harness import in_own_namespaces, settled, unread_bytes, wait_until
from llm_rig import Gateway, question
from provider import Provider
from roles import Roles, manifest_of, policy_of
from shell_rig import shell_manifest

# Each command's text makes two lines of 8 KiB.
CHATTER = "import os\nwhile not os.system(': ' + 'x' * 8000): print(flush=True)"


def open_fifo(machine):
    path = machine.folder / "fifo"
    os.mkfifo(path)
    return path, machine.enter_context(open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0))


def test_a_log_that_nobody_reads_stops_the_session(machine):
    path, _ = open_fifo(machine)
    ended = machine.launch(manifest_with(machine), PYTHON, "-c", CHATTER, flags=["--audit", path])
    assert ended.returncode == 126 and "nobody has read it for 10 seconds" in ended.stderr


def test_a_log_that_is_behind_loses_nothing_and_sigterm_is_obeyed(machine):
    path, reader = open_fifo(machine)
    process = machine.start(manifest_with(machine), PYTHON, "-c", CHATTER, flags=["--audit", path])
    settled(lambda: unread_bytes(process.stdout))
    process.terminate()
    os.set_blocking(reader.fileno(), True)
    (machine.folder / "copy").write_bytes(reader.read())
    assert process.wait(20) == 128 + signal.SIGTERM
    assert machine.cli("audit", "verify", machine.folder / "copy").returncode == 0


def test_sigterm_ends_a_session_whose_log_nobody_reads(machine):
    path, _ = open_fifo(machine)
    process = machine.start(manifest_with(machine), PYTHON, "-c", CHATTER, flags=["--audit", path])
    settled(lambda: unread_bytes(process.stdout))
    process.terminate()
    assert process.wait(30) == 126 and "cannot be written" in process.stderr.read()


@pytest.mark.once
def test_a_fifo_that_nobody_opens_is_refused(machine):
    os.mkfifo(machine.folder / "fifo")
    ended = machine.launch(manifest_with(machine), "/bin/echo", "ran", flags=["--audit", machine.folder / "fifo"])
    assert (ended.returncode, ended.stdout) == (126, "") and "nobody has read it" in ended.stderr


@pytest.mark.parametrize("terminated", [False, True])
def test_a_deployed_role_whose_output_nobody_reads_stops(machine, terminated):
    roles = Roles(machine, manifest_of(fs={"policy": policy_of("fs", write=["/work"])}))
    role = machine.spawn(roles.command("fs"))
    assert json.loads(role.stdout.readline())["event"] == "ready"
    with pytest.raises(OSError):
        for _ in range(1000):
            roles.call("app", "fs", "PUT", "/v0/files/" + "x" * 250, b"text", timeout=2)
    if terminated:
        role.terminate()
    assert role.wait(30) == 1 and "nobody is reading standard output" in role.stderr.read()


@pytest.mark.parametrize("event", ["sigterm", "a role dies"])
def test_a_terminal_that_takes_nothing_does_not_stop_supervision(machine, event):
    terminal, inside = pty.openpty()
    machine.callback(os.close, terminal)
    app = "import os\nwhile True: os.write(1, bytes(65536))"
    process = machine.start(manifest_with(machine), PYTHON, "-c", app, stdin=inside, stdout=inside, stderr=inside)
    os.close(inside)
    wait_until(lambda: unread_bytes(terminal) > 2000)
    settled(lambda: unread_bytes(terminal))
    if event == "sigterm":
        process.terminate()
    else:
        assert machine.run(["pkill", "-KILL", "-P", str(process.pid), "-x", "sharness.fs"]).returncode == 0
    assert process.wait(30) == (128 + signal.SIGTERM if event == "sigterm" else 126)
    assert machine.audit()[-1]["event"] == "end"


def test_a_slow_terminal_gets_all_of_the_output(machine):
    terminal, inside = pty.openpty()
    machine.callback(os.close, terminal)
    app = "print('#' * 30000, flush=True); open('written', 'w')"
    process = machine.start(manifest_with(machine), PYTHON, "-c", app, stdin=inside, stdout=inside)
    os.close(inside)
    wait_until(lambda: unread_bytes(terminal))
    settled(lambda: unread_bytes(terminal))
    seen = b""
    while not seen.endswith(b"\n"):
        seen += os.read(terminal, 100)
    assert seen.count(b"#") == 30000 and process.wait(20) == 0


def test_messages_that_nobody_reads_do_not_hold_up_a_session(machine):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    machine.callback(os.close, reading)
    os.write(writing, bytes(1 << 20))
    os.set_blocking(writing, True)
    app = [PYTHON, "-c", "print('ran', flush=True); input()"]
    process = machine.start(manifest_with(machine, mount="bind"), *app, stderr=writing)
    os.close(writing)
    assert process.stdout.readline() == "ran\n"
    process.terminate()
    assert process.wait(20) == 128 + signal.SIGTERM


def events(machine, name):
    return [line for line in machine.audit() if line["event"] == name]


def test_a_command_has_a_line_from_when_it_began(machine):
    app = App(machine)
    app.ok("echo first")
    app.send("system", "touch begun; sleep 7002")
    wait_until(lambda: (machine.workspace / "begun").exists() and len(events(machine, "command_start")) == 2)
    app.process.kill()
    first, second = events(machine, "command_start")
    assert [line["id"] for line in events(machine, "command")] == [first["id"]] != [second["id"]]
    assert second["begins"]["command"] == "touch begun; sleep 7002" and second["begins"]["profile"] == "develop"
    shown = machine.cli("audit", "show", "--state", machine.state).stdout
    assert shown.count("echo first") == 1 and "UNFINISHED touch begun; sleep 7002" in shown
    entries = json.loads(machine.cli("audit", "report", "--json", "--state", machine.state).stdout)["entries"]
    assert [entry["text"] for entry in entries[-3:]] == ["", "echo first", "touch begun; sleep 7002"]


def test_a_model_call_has_a_line_from_when_it_began(machine):
    provider, asked, released = machine.enter_context(Provider(key=machine.model_key)), [], threading.Event()
    machine.callback(released.set)
    manifest = machine.manifest()
    manifest["components"]["llm"]["upstream"] = provider.url
    app, call = Driver(machine, manifest), ("ask", "ANTHROPIC_BASE_URL", "/v1/messages", json.dumps(question()))
    assert app.call(*call)[0] == 200
    provider.respond = lambda request, _: (asked.append(request), released.wait())
    app.send(*call)
    wait_until(lambda: asked and len(events(machine, "model_start")) == 2)
    app.process.kill()
    first, second = events(machine, "model_start")
    assert [line["id"] for line in events(machine, "model")] == [first["id"]] != [second["id"]]
    assert second["begins"]["model"] == "claude-test"


def with_tools(count):
    return question(tools=[{"name": f"tool_number_{at:05}_of_many", "input_schema": {}} for at in range(count)])


@pytest.mark.once
def test_a_line_that_must_be_cut_keeps_the_model_and_the_tokens(machine):
    gateway = Gateway(machine)
    gateway.forwarded(with_tools(30))
    gateway.forwarded(with_tools(3000))
    whole, cut = gateway.logged(2)
    assert len(whole["tools"]) == 30 and "cut" not in whole
    assert (cut["cut"], cut["dropped"], cut["model"], cut["tokens"]) == (
        True,
        ["tools"],
        "claude-test",
        whole["tokens"],
    )


@pytest.mark.once
def test_tools_are_not_pinned_from_a_line_that_lost_them(machine):
    manifest = machine.manifest()
    manifest["components"]["llm"]["upstream"] = machine.enter_context(Provider(key=machine.model_key)).url
    app = Driver(machine, manifest)
    for count in (30, 3000):
        assert app.call("ask", "ANTHROPIC_BASE_URL", "/v1/messages", json.dumps(with_tools(count)))[0] == 200
    app.finish()
    (log,) = (machine.state / "audit").iterdir()
    pinned = machine.cli("manifest", "pin", machine.save(manifest)[0], "--no-code", "--audit", log)
    assert pinned.returncode != 0 and "more tools than a line holds" in pinned.stderr


def on_small_disk(machine, size, script, argv):
    """Runs a script, with a small file system on $disk and the command as "$@"."""
    disk = machine.folder / "disk"
    disk.mkdir()
    wrapper = in_own_namespaces(f"mount -t tmpfs -o size={size} none {disk}")
    return machine.run([*wrapper, "sh", "-c", script, "sh", *argv], {"disk": str(disk)})


def verdict_on(machine, text):
    (machine.folder / "edited").write_bytes(text)
    return json.loads(machine.cli("audit", "verify", "--json", machine.folder / "edited").stdout)


def test_a_log_is_continued_after_its_disk_was_full(machine):
    app = [PYTHON, "-c", "import os\nfor _ in range(10): os.system(': ' + 'x' * 8000)"]
    argv = machine.launch_command(shell_manifest(machine), app, ["--audit", machine.folder / "disk/log"])
    script = """head -c 950k /dev/zero >$disk/filler
        "$@"; echo $?; "$@"; echo $?; rm $disk/filler; "$@"; echo $?; cp $disk/log ../log"""
    ended = on_small_disk(machine, "1m", script, argv)
    assert ended.stdout.split() == ["126", "126", "0"] and "No space left" in ended.stderr
    lines = (machine.folder / "log").read_bytes().splitlines(keepends=True)
    (at,) = (number for number, line in enumerate(lines) if b'"gap":' in line)
    assert json.loads(lines[at])["gap"]["bytes"] == len(lines[at - 1])
    verdict = verdict_on(machine, b"".join(lines))
    assert verdict["state"] == "cut-short" and f"{len(lines[at - 1])} bytes of a torn write" in verdict["message"]
    for torn in ([], [lines[at - 1].replace(b"x", b"y")], [lines[at - 1]] * 2):
        assert verdict_on(machine, b"".join(lines[: at - 1] + torn + lines[at:]))["state"] == "damaged"


@pytest.mark.once
@pytest.mark.parametrize("ending", [b"", b"\n", b'\n{"ti', b'\n{"time":"2026\n{"time":"20'])
@pytest.mark.parametrize("kept", [5, 200, -40, -1])
def test_a_log_is_continued_wherever_it_was_torn(machine, kept, ending):
    log, manifest = machine.folder / "log", shell_manifest(machine, roles=())
    assert machine.launch(manifest, "/bin/true", flags=["--audit", log]).returncode == 0
    torn = log.read_bytes()[:kept] + ending
    log.write_bytes(torn)
    assert ending or verdict_on(machine, torn)["state"] == ("finished" if kept == -1 else "cut-short")
    assert machine.launch(manifest, "/bin/true", flags=["--audit", log]).returncode == 0
    assert log.read_bytes().startswith(torn)
    is_whole = kept == -1 and not ending.strip()
    assert verdict_on(machine, log.read_bytes())["state"] == ("finished" if is_whole else "cut-short")


def test_a_home_that_fills_the_state_disk_is_named_with_a_command_that_removes_it(machine):
    machine.state = machine.folder / "disk/the state"
    argv = machine.launch_command(shell_manifest(machine), ["/bin/sh", "-c"])
    script = f"""PATH={machine.programs}:$PATH
        "$@" 'cat /dev/zero >~/large'; cat /dev/zero >>'{machine.state}/homes/profile-develop/large'
        "$@" 'echo ran' 2>../said; echo "refused $?"
        sh -c "$(grep -o 'sharness-ai homes.*' ../said)" && "$@" 'echo ran; ls ~'"""
    ended = on_small_disk(machine, "8m", script, argv)
    assert ended.stdout.split() == ["refused", "126", "ran"], ended.stderr
    assert "homes remove profile-develop --state" in (machine.folder / "said").read_text()


def test_homes_are_listed_and_not_removed_under_a_session(machine):
    def homes(*arguments):
        return machine.cli("homes", *arguments, "--state", machine.state)

    app = App(machine)
    app.ok("head -c 2M /dev/urandom >~/cache; mkdir ~/locked; touch ~/locked/file; chmod 0 ~/locked")
    sizes = {home["name"]: home["kib"] for home in json.loads(homes("--json").stdout)}
    assert sizes["profile-develop"] >= 2048 > sizes["app"]
    assert "is using the homes" in homes("remove", "profile-develop").stderr and app.ok("ls ~/cache")
    app.finish()
    assert "has no home named" in homes("remove", "../audit").stderr and machine.audit()
    assert homes("remove", "profile-develop").returncode == 0
    assert "profile-develop" not in homes().stdout and " app\n" in homes().stdout
