"""The covers do not depend on the launcher, and what a sandbox wrote is parsed only by confined readers."""

import contextlib
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from files_rig import App, has_ended, listed, make_repository, manifest_with, replace, status_of, values, write
from harness import BUILD, SANITIZED, wait_until

MIB = 1 << 20


def suspend(app):
    app.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_of(app.process.pid)["State"][0] == "T")


def is_covered(app, name):
    return f"{app.machine.workspace}/{name} " in app.do("get('/proc/self/mountinfo')")


@pytest.mark.parametrize("watcher_runs", [True, False])
def test_a_replaced_file_is_covered_again_while_the_launcher_is_suspended(machine, watcher_runs):
    """The control suspends the watcher too."""
    make_repository(machine, {"a.txt": "a"})
    write(machine.workspace, {".env": "OLD=1\n"})
    app = App(machine, mount="bind")
    probe = "cat .env; touch done"
    app.ok(f"(until [ -e go ]; do sleep 0.02; done; {probe}) >seen 2>/dev/null &")
    watcher = app.named("sharness-watch")
    suspend(app)
    if not watcher_runs:
        os.kill(watcher, signal.SIGSTOP)
        wait_until(lambda: status_of(watcher)["State"][0] == "T")
    replace(machine.workspace / ".env", "MARKER=1\n")
    if watcher_runs:
        wait_until(lambda: is_covered(app, ".env"))
    (machine.workspace / "go").touch()
    wait_until((machine.workspace / "done").exists)
    assert ("MARKER=1" in (machine.workspace / "seen").read_text()) == (not watcher_runs)
    assert status_of(app.process.pid)["State"][0] == "T"
    os.kill(watcher, signal.SIGCONT)
    app.process.send_signal(signal.SIGCONT)
    wait_until(lambda: ".env was replaced, and is covered again" in app.errors())
    app.finish()


ENDINGS = {
    "sharness.workspace": "sharness.workspace died",
    "sharness-watch": "watcher ended",
    "sharness-sync": "syncer ended",
}


@pytest.mark.parametrize("victim", ENDINGS)
@pytest.mark.parametrize("suspended", [False, True])
def test_the_session_ends_with_its_covers(machine, victim, suspended):
    app = App(machine, mount="bind")
    app.ok("sleep 7001 >/dev/null 2>&1 &")
    (command,) = wait_until(lambda: app.processes("sleep 7001 ")[-1:])
    pid = app.named(victim)
    if suspended:
        suspend(app)
    os.kill(pid, signal.SIGKILL)
    assert app.process.wait(20) == 126
    assert [name for name, ending in ENDINGS.items() if ending in app.errors()] == [victim]
    wait_until(lambda: has_ended(command))
    assert not list((machine.state / "sessions").iterdir())


def keep_the_watcher_busy(machine, app):
    """Suspends it in the middle of a look, which a deep tree of hidden files makes long."""
    machine.callback(subprocess.run, ["rm", "-rf", machine.workspace / "d"])
    watcher = app.named("sharness-watch")
    os.kill(watcher, signal.SIGSTOP)
    machine.run(["sh", "-c", "for i in $(seq 600); do mkdir d && cd d && : >.env; done"], check=True)
    os.kill(watcher, signal.SIGCONT)
    wait_until(lambda: "d/.env is new" in app.errors())
    os.kill(watcher, signal.SIGSTOP)


def test_a_busy_watcher_delays_no_first_cover_and_ends_the_session_at_last(machine):
    make_repository(machine, {"a.txt": "a"})
    write(machine.workspace, {".env": "OLD=1\n"})
    app = App(machine, mount="bind")
    keep_the_watcher_busy(machine, app)
    replace(machine.workspace / ".env", "MARKER=1\n")
    wait_until(lambda: is_covered(app, ".env"), 10)
    assert values(app.do("get('.env')")) == ""
    assert app.process.wait(60) == 126 and "more than its watcher could follow" in app.errors()


@pytest.mark.parametrize("victim", ["launcher", "sharness.workspace", "sharness-watch"])
def test_a_change_is_held_whichever_process_is_killed(machine, victim):
    write(machine.workspace, {".envrc": "old"})
    app = App(machine)
    syncer, watcher = app.named("sharness-sync"), app.named("sharness-watch")
    app.begin("git --version; echo new >.envrc")
    os.kill(watcher, signal.SIGSTOP)
    assert (machine.workspace / ".envrc").read_text() == "new\n"
    os.kill(app.process.pid if victim == "launcher" else app.named(victim), signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        os.kill(watcher, signal.SIGCONT)
    wait_until(lambda: has_ended(syncer))
    assert (machine.workspace / ".envrc").read_text() == "old"


def test_a_flood_of_findings_is_cut_off_aloud(machine):
    app = App(machine)
    app.ok("for i in $(seq 210); do mkdir $i && : >$i/.envrc; done")
    assert "further ones are not reported" in app.finish() and len(listed(machine, "held")) == 210


def test_the_syncer_is_confined(machine):
    app = App(machine)
    syncer = app.named("sharness-sync")
    status = status_of(syncer)
    assert int(status["Seccomp_filters"][0]) > int(status_of(app.process.pid)["Seccomp_filters"][0])
    assert int(status["CapEff"][0], 16) == 1 << 1 | 1 << 2 and "0" not in status["Uid"] and status["NSpid"][-1] == "1"
    mounted = [line.split()[4] for line in Path(f"/proc/{syncer}/mountinfo").read_text().splitlines()]
    assert [path for path in mounted if path.startswith(str(machine.folder))] == [str(machine.workspace)]


def test_the_watcher_is_confined_and_neither_it_nor_the_mounter_is_root(machine):
    app = App(machine)
    watcher, mounter = app.named("sharness-watch"), status_of(app.named("sharness.workspace"))
    status = status_of(watcher)
    assert int(status["Seccomp_filters"][0]) == int(mounter["Seccomp_filters"][0]) + 1
    assert int(status["CapEff"][0], 16) == 1 << 2, "only CAP_DAC_READ_SEARCH"
    assert int(mounter["CapEff"][0], 16) == 1 << 1 | 1 << 2 | 1 << 3 | 1 << 21
    assert "0" not in status["Uid"] + mounter["Uid"] and mounter["NoNewPrivs"] == ["1"]
    (limit,) = (line for line in Path(f"/proc/{watcher}/limits").read_text().splitlines() if "address space" in line)
    assert SANITIZED or int(limit.split()[3]) < 600 * MIB
    app.finish()


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["sharedindex.x", "index"])
def test_a_huge_sparse_index_costs_no_memory(machine, name):
    make_repository(machine, {"a.txt": "a"})
    app = App(machine)
    app.ok(f"truncate -s 200M .git/{name}")
    machine.run(["sh", "-c", f"truncate -s 200M .git/{name} && echo KEY=1 >.env"], check=True)
    wait_until(lambda: ".env is new, and is now covered" in app.errors())
    for pid in (app.process.pid, app.named("sharness.workspace"), app.named("sharness-watch")):
        assert int(status_of(pid)["VmHWM"][0]) < 50 * 1024
    app.finish()


def traced(machine, argv, *options):
    """The system calls of a launch: pairs of a pid and a line."""
    trace = machine.folder / "trace"
    done = machine.run(["strace", "-fqqy", "-o", trace, *options, *argv])
    assert done.returncode == 0, done.stderr
    return [line.split(maxsplit=1) for line in trace.read_text().splitlines()]


@pytest.mark.unsanitized
@pytest.mark.root_only
@pytest.mark.parametrize("flags", [[], ["--stage"]])
def test_only_confined_processes_read_what_a_sandbox_could_write(machine, flags):
    """Only root's strace can name the files of a process that may not be dumped."""
    make_repository(machine, {"a.txt": "a"})
    write(machine.workspace, {".env": "A=1"})
    program = machine.workspace / "program"
    program.write_bytes(Path("/bin/true").read_bytes())
    program.chmod(0o755)
    argv = machine.launch_command(machine.manifest(app="claude-code"), [program], flags)
    assert machine.run(argv).returncode == 0
    confined, readers = set(), {}
    # With -z a call is printed whole, even if another process's comes between its start and end.
    for pid, call in traced(machine, argv, "-z", "-e", "trace=read,pread64,seccomp"):
        if call.startswith("seccomp(SECCOMP_SET_MODE_FILTER"):
            confined.add(pid)
        is_magic_check = call.endswith(", 64, 0) = 64")
        for name in ("/.git/index>", "/.git/config>", "/.claude.json>", "/settings.json>", "/program>"):
            if name in call and not (name == "/program>" and is_magic_check):
                readers.setdefault(name, set()).add(pid in confined)
    assert list(readers.values()) == [{True}] * 5, readers


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [[], ["--stage"]])
def test_the_cost_of_a_launch_is_linear_in_the_depth(machine, flags):
    """Counted in files opened. The second launch finds the tree, in the workspace or in the stage."""
    counts = []
    for depth in (1, 301):
        make = ["/bin/sh", "-c", f"mkdir -p {'d/' * depth}"]
        assert machine.launch(manifest_with(machine), *make, flags=flags).returncode == 0
        launch = machine.launch_command(manifest_with(machine), ["/bin/true"], flags)
        counts.append(sum(call.startswith("openat") for _, call in traced(machine, launch, "-e", "trace=/^openat")))
    # Opening each level from the top would take 150 calls for each.
    assert 1 <= (counts[1] - counts[0]) / 300 < 40, counts


def test_a_tree_1900_deep_is_covered_and_does_not_hold_off_sigterm(machine):
    deep = "d/" * 1900
    machine.callback(subprocess.run, ["rm", "-rf", machine.workspace / "d"])
    app = App(machine)
    machine.run(["sh", "-c", f"mkdir -p {deep} && echo A=1 >{deep}.env"], check=True)
    wait_until(lambda: "d/.env is new, and is now covered" in app.errors())
    assert values(app.ok(f"cat {deep}.env")) == ""
    app.process.terminate()
    assert app.process.wait(20) == 128 + signal.SIGTERM


def elf_needing(count):
    names = b"\0" + b":".join(b"l%x" % number for number in range(256)) + b"\0"
    entries = struct.pack("<2Q", 5, 176) + struct.pack("<2Q", 1, 1) * (count // 256) + bytes(16)
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    places = [(1, 0, 176 + len(names)), (2, 176 + len(names), len(entries))]
    segments = b"".join(struct.pack("<IIQQQQQQ", kind, 4, at, at, at, size, size, 8) for kind, at, size in places)
    return header + segments + names + entries


@pytest.mark.parametrize("count", [1024, 1280])
def test_a_program_may_name_only_so_many_libraries(machine, count):
    program = machine.workspace / "program"
    program.write_bytes(elf_needing(count))
    program.chmod(0o755)
    ended = machine.launch(manifest_with(machine), program)
    assert ("more than 1024 libraries" in ended.stderr) == (count > 1024), ended.stderr


def test_settings_that_are_too_large_are_refused_and_kept(machine):
    manifest = machine.manifest(app="claude-code")
    assert machine.launch(manifest, "/bin/true").returncode == 0
    settings = machine.state / "homes/app/.claude.json"
    os.truncate(settings, 65 * MIB)
    ended = machine.launch(manifest, "/bin/true")
    assert ended.returncode == 126 and ".claude.json is larger than 64 MiB" in ended.stderr
    assert settings.stat().st_size == 65 * MIB


def test_without_the_workspace_program_nothing_runs(machine):
    machine.programs = machine.folder / "bin"
    machine.programs.mkdir()
    for program in BUILD.glob("sharness*"):
        if program.is_file() and program.name != "sharness.workspace":
            subprocess.run(["cp", program, machine.programs], check=True)
    ended = machine.launch(manifest_with(machine), "/bin/echo", "ran")
    assert (ended.returncode, ended.stdout) == (126, "") and "installation is incomplete" in ended.stderr
